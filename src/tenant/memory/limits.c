#include "tenant/memory/limits.h"

#include "tenant/capture.h"
#include "tenant/memory/code.h"
#include "tenant/memory/room.h"

#define STACK_STEP_BYTES UINT64_C(16)
/* The driver rejects a deeper one as invalid. */
#define DEEPEST_STACK_BYTES (512 * KIB_BYTES)

static size_t limit_in(CUcontext context, CUlimit limit)
{
    size_t value = 0;
    struct visit visit;
    if (visit_begin(&visit, context)) {
        driver.cuCtxGetLimit(&value, limit);
        visit_end(&visit);
    }
    return value;
}

size_t limits_note_stack(struct place place)
{
    size_t bytes = limit_in(place.context, CU_LIMIT_STACK_SIZE);
    book_lock();
    struct home *home = home_find(place.context);
    if (home)
        home->stack_bytes = bytes;
    book_unlock();
    return bytes;
}

static bool stack_is_deep_enough(CUcontext context, uint64_t stack_bytes)
{
    book_lock();
    const struct home *home = home_find(context);
    bool enough = stack_bytes <= (home ? home->stack_bytes : 0);
    book_unlock();
    return enough;
}

static int64_t all_stacks_bytes(const struct device *device, uint64_t stack_bytes)
{
    uint64_t bytes = align_up_u64(stack_bytes, STACK_STEP_BYTES) * device->resident_threads;
    return (int64_t)align_up_u64(bytes, BLOCK_BYTES);
}

static struct forecast forecast_stack(struct place place, uint64_t stack_bytes)
{
    struct forecast forecast = {.most_more_bytes = SUNDRIES_BYTES,
                                .most_less_bytes = SUNDRIES_BYTES,
                                .purpose = " for the stacks of a kernel's threads"};
    if (stack_bytes <= DEEPEST_STACK_BYTES)
        forecast.bytes = all_stacks_bytes(place.device, stack_bytes) -
                         all_stacks_bytes(place.device, limits_note_stack(place));
    return forecast;
}

struct forecast limits_forecast_launch(struct place place, uint64_t stack_bytes)
{
    struct forecast forecast = {0};
    if (place.device && !stack_is_deep_enough(place.context, stack_bytes))
        forecast = forecast_stack(place, stack_bytes);
    if (forecast.bytes <= 0)
        forecast = (struct forecast){.most_more_bytes = SUNDRIES_BYTES, .purpose = " for code"};
    forecast.launches = true;
    return forecast;
}

/* The limit is charged until a launch takes it, unless setting it did. */
static CUresult set_heap(cuCtxSetLimit_fn real, struct place place, size_t value)
{
    book_lock();
    const struct home *home = home_find(place.context);
    uint64_t charged_bytes = home ? home->heap_bytes : 0;
    book_unlock();
    uint64_t bytes = align_up_u64(value, BLOCK_BYTES);
    bool unchanged = value == limit_in(place.context, CU_LIMIT_MALLOC_HEAP_SIZE);
    struct request request = {place.device, unchanged ? 0 : excess_u64(bytes, charged_bytes),
                              " for the device heap", value};
    if (!room_reserve(request))
        return CUDA_ERROR_OUT_OF_MEMORY;

    CUresult result = real(CU_LIMIT_MALLOC_HEAP_SIZE, value);
    uint64_t granted_bytes = limit_in(place.context, CU_LIMIT_MALLOC_HEAP_SIZE);
    book_lock();
    struct home *still = home_find(place.context);
    /* The driver rounds the limit, and lowers one that is too large for it. */
    if (still && result == CUDA_SUCCESS && !unchanged)
        home_set_heap(still, min_u64(granted_bytes, bytes));
    book_unreserve(place.device, request.bytes);
    book_unlock();
    return result;
}

CUresult limits_set(cuCtxSetLimit_fn real, CUlimit limit, size_t value)
{
    struct place place;
    CUresult result = place_of(NULL, &place);
    if (!place.device)
        return result == CUDA_SUCCESS ? real(limit, value) : result;
    if (limit == CU_LIMIT_MALLOC_HEAP_SIZE)
        return set_heap(real, place, value);

    struct forecast forecast = {.most_more_bytes = FORECAST_ANY_BYTES,
                                .most_less_bytes = FORECAST_ANY_BYTES,
                                .purpose = " for a context's limit"};
    if (limit == CU_LIMIT_STACK_SIZE)
        forecast = forecast_stack(place, value);
    size_t before = limit_in(place.context, limit);
    forecast.optional = value > before;

    struct measure measure;
    result = measure_begin(&measure, place, forecast);
    if (result != CUDA_SUCCESS)
        return result;
    result = real(limit, value);
    if (limit == CU_LIMIT_STACK_SIZE && value < before) {
        limits_note_stack(place);
        code_forget();
    }
    if (measure_end(&measure, result == CUDA_SUCCESS))
        return result;
    measure_begin_undoing(&measure);
    measure_end(&measure, real(limit, before) == CUDA_SUCCESS);
    return CUDA_ERROR_OUT_OF_MEMORY;
}
