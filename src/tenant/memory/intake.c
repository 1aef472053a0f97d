#include "tenant/memory/intake.h"

#include "base/alloc.h"
#include "tenant/attributes/owed.h"
#include "tenant/diagnosis/loads.h"
#include "tenant/diagnosis/notes.h"
#include "tenant/lane.h"
#include "tenant/memory/await.h"
#include "tenant/memory/code.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/variables.h"

#include <stdlib.h>

/* Some runtimes look a kernel up before every launch, and measuring costs more than a launch. */
static uint64_t lookup_key(const struct intake *intake, CUcontext context)
{
    return hash_text(~code_key(context, intake->handle), intake->name, SIZE_MAX) | 1;
}

static struct forecast forecast_for(struct intake *intake, struct place place)
{
    if (intake->kind == INTAKE_UNLOAD)
        return FORECAST_RELEASE;
    if (intake->kind == INTAKE_STREAM)
        return FORECAST_SUNDRY(" for a stream");
    if (intake->kind == INTAKE_MODULE)
        return variables_forecast(variables_bytes(intake->image, intake->path));
    if (intake->kind == INTAKE_LIBRARY) {
        book_lock();
        uint64_t copies = (uint64_t)home_count_on(place.device, &place.context);
        book_unlock();
        return variables_forecast(variables_load_eagerly() ? copies * intake->variable_bytes : 0);
    }
    if (intake->kernel)
        intake->library = variables_library_of(intake->kernel);
    return variables_forecast(variables_due_bytes(intake->library, place.context));
}

static bool end_measures(struct intake *intake, bool succeeded)
{
    bool fits = measure_end(&intake->measure, succeeded);
    for (int i = 0; i < intake->elsewhere_count; i++)
        fits &= measure_end(&intake->elsewhere[i], succeeded);
    return fits;
}

static CUresult begin_elsewhere(struct intake *intake)
{
    CUresult result = CUDA_SUCCESS;
    for (CUdevice ordinal = 0; ordinal < MOST_DEVICES && result == CUDA_SUCCESS; ordinal++) {
        struct place place = {.device = device_peek(ordinal)};
        if (!place.device || place.device == intake->measure.place.device)
            continue;
        book_lock();
        home_count_on(place.device, &place.context);
        book_unlock();
        if (place.context && !intake->elsewhere)
            intake->elsewhere = alloc_zeroed(LEDGER_MOST_GPUS, sizeof *intake->elsewhere);
        if (!place.context || !intake->elsewhere)
            continue;
        result = measure_begin(&intake->elsewhere[intake->elsewhere_count], place,
                               forecast_for(intake, place));
        intake->elsewhere_count += result == CUDA_SUCCESS;
    }
    if (result != CUDA_SUCCESS) {
        end_measures(intake, false);
        free(intake->elsewhere);
    }
    return result;
}

static void before_unload(const struct intake *intake)
{
    if (intake->handle)
        owed_before_module_ends(intake->handle);
    if (!intake->library)
        return;
    owed_before_library_ends(intake->library);
    variables_remove_library(intake->library);
    notes_remove_library(intake->library);
}

CUresult intake_begin(struct intake *intake)
{
    struct place place = {0};
    if (intake->kind == INTAKE_NONE)
        return CUDA_SUCCESS;
    if (intake->kind == INTAKE_LIBRARY)
        intake->variable_bytes = variables_bytes(intake->image, intake->path);
    if (intake->kind == INTAKE_UNLOAD)
        before_unload(intake);
    driver.cuCtxGetCurrent(&place.context);
    if (intake->kind == INTAKE_LOOKUP && place.context) {
        intake->epoch = atomic_load(&code_epoch);
        uint64_t key = lookup_key(intake, place.context);
        if (code_is_remembered(key))
            return CUDA_SUCCESS;
        intake->key = key;
    }

    CUresult result = place_of(place.context, &place);
    if (place.device)
        result = measure_begin(&intake->measure, place, forecast_for(intake, place));
    if (intake->kind == INTAKE_UNLOAD)
        return intake->library ? begin_elsewhere(intake) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS && intake->kind == INTAKE_LIBRARY && variables_load_eagerly())
        return begin_elsewhere(intake);
    return result;
}

static void undo(struct intake *intake)
{
    CUresult result = CUDA_SUCCESS;
    measure_begin_undoing(&intake->measure);
    for (int i = 0; i < intake->elsewhere_count; i++)
        measure_begin_undoing(&intake->elsewhere[i]);
    if (intake->kind == INTAKE_MODULE) {
        result = driver.cuModuleUnload(*intake->made.module);
        *intake->made.module = NULL;
    } else if (intake->kind == INTAKE_LIBRARY) {
        result = driver.cuLibraryUnload(*intake->made.library);
        *intake->made.library = NULL;
    } else {
        result = driver.cuStreamDestroy_v2(*intake->made.stream);
        *intake->made.stream = NULL;
    }
    end_measures(intake, result == CUDA_SUCCESS);
}

CUresult intake_end(struct intake *intake, CUresult result)
{
    /* The driver may give the handles to other code next. */
    if (intake->kind == INTAKE_UNLOAD && result == CUDA_SUCCESS)
        code_forget();
    bool fits = end_measures(intake, result == CUDA_SUCCESS);
    /* A lookup of a name that is not there may load the library all the same. */
    if (intake->kind == INTAKE_LOOKUP && intake->key &&
        (result == CUDA_SUCCESS || intake->measure.grown_bytes >= intake->measure.forecast.bytes))
        variables_note_taken(intake->library, intake->measure.place.context);
    /* Variables that we could not note would be taken unforeseen. */
    if (fits && intake->variable_bytes && result == CUDA_SUCCESS)
        fits = variables_add_library(*intake->made.library, intake->variable_bytes);
    if (!fits && intake->kind != INTAKE_LOOKUP)
        undo(intake);
    free(intake->elsewhere);
    if (!fits)
        return CUDA_ERROR_OUT_OF_MEMORY;
    loads_review(intake, result);
    if (intake->key && result == CUDA_SUCCESS)
        code_remember(intake->key, intake->epoch);
    return result;
}

CUresult intake_destroy_stream(cuStreamDestroy_v2_fn real, CUstream stream)
{
    if (!stream || stream_is_default(stream))
        return real(stream);
    book_lock();
    pending_leave(stream);
    pools_forget_streams();
    book_unlock();
    await_yield();

    struct place place;
    struct measure measure;
    place_of(NULL, &place);
    measure_begin(&measure, place, (struct forecast){.most_less_bytes = SUNDRIES_BYTES});
    CUresult result = lane_destroy_stream(real, stream);
    measure_end(&measure, result == CUDA_SUCCESS);
    return result;
}
