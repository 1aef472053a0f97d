#include "tenant/memory/intake.h"

#include "tenant/lane.h"
#include "tenant/memory/code.h"
#include "tenant/memory/pending.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/variables.h"

/* Some runtimes look a kernel up before every launch, and measuring costs more than a launch. */
static uint64_t lookup_key(const struct intake *intake, CUcontext context)
{
    uint64_t key = ~code_key(context, intake->handle);
    for (const char *at = intake->name; *at; at++)
        key = (key ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return hash_u64(key) | 1;
}

static struct forecast forecast_for(struct intake *intake, CUcontext context)
{
    if (intake->kind == INTAKE_STREAM)
        return FORECAST_SUNDRY(" for a stream");
    if (intake->kind == INTAKE_LIBRARY)
        return variables_forecast(variables_load_eagerly() ? intake->variable_bytes : 0);
    if (intake->kind == INTAKE_MODULE)
        return variables_forecast(variables_bytes(intake->image, intake->path));
    if (intake->kernel)
        intake->library = variables_library_of(intake->kernel);
    return variables_forecast(variables_due_bytes(intake->library, context));
}

CUresult intake_begin(struct intake *intake)
{
    struct place place = {0};
    if (intake->kind == INTAKE_LIBRARY)
        intake->variable_bytes = variables_bytes(intake->image, intake->path);
    if (intake->kind == INTAKE_UNLOAD)
        variables_remove_library(intake->library);
    if (intake->kind == INTAKE_NONE || driver.cuCtxGetCurrent(&place.context) != CUDA_SUCCESS ||
        !place.context)
        return CUDA_SUCCESS;
    if (intake->kind == INTAKE_LOOKUP) {
        intake->epoch = atomic_load(&code_epoch);
        uint64_t key = lookup_key(intake, place.context);
        if (code_is_remembered(key))
            return CUDA_SUCCESS;
        intake->key = key;
    }

    CUresult result = place_of(place.context, &place);
    if (intake->kind == INTAKE_UNLOAD)
        return measure_begin(&intake->measure, place, FORECAST_RELEASE);
    if (result != CUDA_SUCCESS)
        return result;
    return measure_begin(&intake->measure, place, forecast_for(intake, place.context));
}

static void undo(struct intake *intake)
{
    CUresult result = CUDA_SUCCESS;
    measure_begin_undoing(&intake->measure);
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
    measure_end(&intake->measure, result == CUDA_SUCCESS);
}

CUresult intake_end(struct intake *intake, CUresult result)
{
    /* The driver may give the handles to other code next. */
    if (intake->kind == INTAKE_UNLOAD && result == CUDA_SUCCESS)
        code_forget();
    bool fits = measure_end(&intake->measure, result == CUDA_SUCCESS);
    /* A lookup of a name that is not there may load the library all the same. */
    if (intake->kind == INTAKE_LOOKUP && intake->key &&
        (result == CUDA_SUCCESS || intake->measure.grown_bytes >= intake->measure.forecast.bytes))
        variables_note_taken(intake->library, intake->measure.place.context);
    if (!fits) {
        if (intake->kind != INTAKE_LOOKUP)
            undo(intake);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (intake->variable_bytes && result == CUDA_SUCCESS && !variables_load_eagerly())
        variables_add_library(*intake->made.library, intake->variable_bytes);
    if (intake->key && result == CUDA_SUCCESS)
        code_remember(intake->key, intake->epoch);
    return result;
}

CUresult intake_destroy_stream(cuStreamDestroy_v2_fn real, CUstream stream)
{
    if (!stream || stream_is_default(stream))
        return real(stream);
    pending_leave(stream);
    book_lock();
    pools_forget_holes();
    book_unlock();

    struct place place;
    struct measure measure;
    place_of(NULL, &place);
    measure_begin(&measure, place, (struct forecast){.most_less_bytes = SUNDRIES_BYTES});
    CUresult result = lane_destroy_stream(real, stream);
    measure_end(&measure, result == CUDA_SUCCESS);
    return result;
}
