#include "tenant/memory/limits.h"

#include "base/clock.h"
#include "tenant/capture.h"
#include "tenant/memory/code.h"
#include "tenant/memory/room.h"

#define PATIENCE_NS (2 * SECOND_NS)
#define NAP_NS (100 * MICROSECOND_NS)
#define STACK_STEP_BYTES UINT64_C(16)

static bool ask_limit(CUcontext context, CUlimit limit, size_t *value)
{
    struct visit visit;
    if (!visit_begin(&visit, context))
        return false;
    CUresult result = driver.cuCtxGetLimit(value, limit);
    visit_end(&visit);
    return result == CUDA_SUCCESS;
}

static size_t limit_in(CUcontext context, CUlimit limit)
{
    size_t value = 0;
    ask_limit(context, limit, &value);
    return value;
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

/* Asks for the context's stack limit, and returns by how much its stacks have grown since the last
 * time. Asking can wait for another thread's copy, so a launch asks only if it may need more, and
 * will then wait in any case. */
static int64_t note_stack(struct place place)
{
    size_t bytes = 0;
    int64_t grown_bytes = 0;
    bool known = ask_limit(place.context, CU_LIMIT_STACK_SIZE, &bytes);
    book_lock();
    struct home *home = known ? home_find(place.context) : NULL;
    if (home) {
        grown_bytes = all_stacks_bytes(place.device, bytes) -
                      all_stacks_bytes(place.device, home->stack_bytes);
        home->stack_bytes = bytes;
    }
    book_unlock();
    return grown_bytes;
}

static struct forecast forecast_stack(struct place place, uint64_t stack_bytes)
{
    struct forecast forecast = {.revise = note_stack,
                                .most_more_bytes = SUNDRIES_BYTES,
                                .most_less_bytes = SUNDRIES_BYTES,
                                .purpose = LIMITS_FOR_STACKS};
    if (stack_bytes <= DEEPEST_STACK_BYTES)
        forecast.bytes =
            all_stacks_bytes(place.device, stack_bytes) -
            all_stacks_bytes(place.device, limit_in(place.context, CU_LIMIT_STACK_SIZE));
    return forecast;
}

/* Threads that first launch one kernel together need its stack only once. */
static bool take_turn(const struct device *device)
{
    int64_t until_ns = clock_now_ns() + PATIENCE_NS;
    for (; session_has_quota() && clock_now_ns() < until_ns; clock_sleep_ns(NAP_NS)) {
        if (!atomic_exchange(&tally_of(device)->stack_turn_taken, true))
            return true;
    }
    return false;
}

struct forecast limits_forecast_launch(struct place place, uint64_t stack_bytes)
{
    struct forecast forecast = {.most_more_bytes = SUNDRIES_BYTES, .purpose = " for code"};
    if (place.device && !stack_is_deep_enough(place.context, stack_bytes)) {
        bool has_turn = take_turn(place.device);
        forecast = forecast_stack(place, stack_bytes);
        forecast.has_stack_turn = has_turn;
    }
    forecast.bytes = max_i64(forecast.bytes, 0);
    forecast.launches = true;
    return forecast;
}

/* Setting it takes nothing yet, so the driver answers first. It rounds the limit. */
static CUresult set_heap(cuCtxSetLimit_fn real, struct place place, size_t value)
{
    size_t before = limit_in(place.context, CU_LIMIT_MALLOC_HEAP_SIZE);
    size_t after = value;
    CUresult result = real(CU_LIMIT_MALLOC_HEAP_SIZE, value);
    if (result != CUDA_SUCCESS ||
        (ask_limit(place.context, CU_LIMIT_MALLOC_HEAP_SIZE, &after) && after == before))
        return result;

    book_lock();
    struct home *home = home_find(place.context);
    struct request request = {place.device, excess_u64(after, home ? home->heap_bytes : 0),
                              " for the device heap", after};
    book_unlock();
    if (!room_reserve(request)) {
        real(CU_LIMIT_MALLOC_HEAP_SIZE, before);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    book_lock();
    home = home_find(place.context);
    if (home)
        home_set_heap(home, min_u64(after, ANY_BYTES));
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

    struct forecast forecast = {.most_more_bytes = ANY_BYTES,
                                .most_less_bytes = ANY_BYTES,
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
    bool fits = measure_end(&measure, result == CUDA_SUCCESS);
    if (limit == CU_LIMIT_STACK_SIZE && value < before)
        code_forget();
    if (fits)
        return result;
    measure_begin_undoing(&measure);
    measure_end(&measure, real(limit, before) == CUDA_SUCCESS);
    return CUDA_ERROR_OUT_OF_MEMORY;
}
