#include "tenant/diagnosis/suspect.h"

#include "tenant/diagnosis/notes.h"
#include "tenant/partition/stand_in.h"

uint32_t suspect_card_value(CUdevice ordinal, CUdevice_attribute which)
{
    int value = 0;
    return driver.cuDeviceGetAttribute(&value, which, ordinal) == CUDA_SUCCESS ? (uint32_t)value
                                                                               : 0;
}

static struct card_bounds ask_card(CUdevice ordinal)
{
    struct card_bounds card = {
        .threads = suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .registers = suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        .shared_bytes =
            suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
        .opted_shared_bytes =
            suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .has_clusters = suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0};
    for (int axis = 0; axis < SHAPE_AXES; axis++) {
        card.block[axis] = suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
        card.grid[axis] = suspect_card_value(ordinal, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    }
    return card;
}

/* 0 if the driver does not know it, as an older one does not know those of clusters. */
static uint32_t function_value(CUfunction function, CUfunction_attribute which)
{
    int value = 0;
    return driver.cuFuncGetAttribute(&value, which, function) == CUDA_SUCCESS ? (uint32_t)value : 0;
}

static struct kernel_bounds ask_function(CUfunction f)
{
    struct kernel_bounds bounds = {
        .threads = function_value(f, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .registers = function_value(f, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared_bytes = function_value(f, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .dynamic_shared_bytes = function_value(f, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .stack_bytes = function_value(f, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        .needs_cluster = function_value(f, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) != 0,
        .allows_large_clusters =
            function_value(f, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0};
    for (int axis = 0; axis < SHAPE_AXES; axis++)
        bounds.cluster[axis] = function_value(f, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
    return bounds;
}

static CUcontext context_of(const struct attempt *attempt)
{
    CUcontext context = attempt->context;
    if (!stream_is_special(attempt->stream))
        driver.cuStreamGetCtx(attempt->stream, &context);
    /* A stream names none once the failure has spoilt its capture. */
    if (!context)
        driver.cuCtxGetCurrent(&context);
    return context;
}

/* A function's attributes are those that count, since a setting on it overrides its kernel's. */
static CUfunction function_of(CUfunction handle)
{
    int threads = 0;
    CUresult result =
        driver.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle);
    if (result == CUDA_ERROR_INVALID_HANDLE && driver.cuKernelGetFunction)
        result = driver.cuKernelGetFunction(&handle, (CUkernel)handle);
    return result == CUDA_SUCCESS ? handle : NULL;
}

static void complete_shape(struct suspect *suspect, struct attempt attempt)
{
    for (unsigned i = 0; attempt.attributes && i < attempt.attribute_count; i++)
        attempt_apply(&attempt, attempt.attributes[i].id, &attempt.attributes[i].value);
    suspect->shape = attempt.shape;
    suspect->knows_block =
        attempt.kind != ATTEMPT_LEGACY || notes_fill_shape(attempt.function, &suspect->shape);
}

bool suspect_open(struct suspect *suspect, const struct attempt *attempt)
{
    *suspect = (struct suspect){.context = attempt->function ? context_of(attempt) : NULL,
                                .extra = attempt->extra};
    suspect->green = green_of_context(suspect->context);
    CUcontext visited = suspect->green ? suspect->green->primary : suspect->context;
    if (!visited || !visit_begin(&suspect->visit, visited))
        return false;
    suspect->function = function_of(attempt->function);
    if (suspect->function && driver.cuCtxGetDevice(&suspect->ordinal) == CUDA_SUCCESS) {
        complete_shape(suspect, *attempt);
        suspect->card = ask_card(suspect->ordinal);
        suspect->bounds = ask_function(suspect->function);
    }
    bool known = suspect->card.threads && suspect->bounds.threads;
    if (!known)
        suspect_close(suspect);
    return known;
}

void suspect_close(struct suspect *suspect)
{
    visit_end(&suspect->visit);
}
