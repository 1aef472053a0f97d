/* The exported wrappers, one for each row of driver/hooks.h. */
#include "preload/confine.h"
#include "preload/preload.h"
#include "tenant/attributes/calls.h"
#include "tenant/attributes/owed.h"
#include "tenant/capture.h"
#include "tenant/context.h"
#include "tenant/diagnosis/diagnosis.h"
#include "tenant/diagnosis/loads.h"
#include "tenant/diagnosis/notes.h"
#include "tenant/drain.h"
#include "tenant/launch.h"
#include "tenant/memory.h"
#include "tenant/memory/arrays.h"
#include "tenant/memory/birth.h"
#include "tenant/memory/frees.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/graphs.h"
#include "tenant/memory/immovable.h"
#include "tenant/memory/intake.h"
#include "tenant/memory/limits.h"
#include "tenant/memory/plain.h"
#include "tenant/memory/pooled.h"
#include "tenant/memory/pools.h"
#include "tenant/memory/room.h"
#include "tenant/memory/virtual.h"
#include "tenant/session.h"

#define STREAM0_LEGACY CU_STREAM_LEGACY
#define STREAM0_PER_THREAD CU_STREAM_PER_THREAD
#define SPREAD(...) __VA_ARGS__

/* False only for a linked reference in a program that has no driver, or too old a one. */
static bool driver_has(enum hook_id id)
{
    return (driver_is_bound() || bind_loaded_driver()) && driver_address(id);
}

/* For a call that may not be ours to handle. With success, it is the driver's alone unless
 * is_ours_to_handle() by now. */
OUT_OF_LINE static CUresult catch_up(enum hook_id id)
{
    if (!driver_has(id))
        return CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND;
    CUresult refusal = book_is_ours ? CUDA_SUCCESS : session_catch_up();
    return session_attached() ? CUDA_SUCCESS : refusal;
}

static inline bool is_ours_to_handle(void)
{
    return USUALLY(session_attached()) && USUALLY(!book_is_ours);
}

#define NEED_DRIVER(symbol)         \
    if (!driver_has(HOOK_##symbol)) \
    return CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND

#define NEED_SESSION(symbol, args)                        \
    if (!is_ours_to_handle() || RARELY(!driver.symbol)) { \
        CUresult refusal = catch_up(HOOK_##symbol);       \
        if (refusal != CUDA_SUCCESS)                      \
            return refusal;                               \
        if (!is_ours_to_handle())                         \
            return driver.symbol args;                    \
    }

#define BODY_OWN(symbol, real, stream0, args, how) \
    NEED_DRIVER(symbol);                           \
    return how(real, SPREAD args);

#define BODY_CALL(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                      \
    return how(real, SPREAD args);

#define BODY_STREAM_CALL(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                             \
    return how(real, stream0, SPREAD args);

#define BODY_FIRST(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                       \
    CUresult result = how;                           \
    return result == CUDA_SUCCESS ? real args : result;

#define BODY_NODE(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                      \
    owed_before_attempt(ATTEMPT_OF_NODE(params));   \
    room_forget_refusal();                          \
    CUresult result = how;                          \
    if (result == CUDA_SUCCESS)                     \
        result = real args;                         \
    return result == CUDA_SUCCESS ? result : diagnose_node(ATTEMPT_OF_NODE(params), result);

#define BODY_NOTE(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                      \
    CUresult result = real args;                    \
    if (result == CUDA_SUCCESS)                     \
        how;                                        \
    return result;

#define BODY_AROUND(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                        \
    how##_before();                                   \
    CUresult result = real args;                      \
    how##_after(result);                              \
    return result;

#define BODY_WORK(symbol, real, stream0, args, how)        \
    NEED_SESSION(symbol, args)                             \
    struct launch launch;                                  \
    CUresult result = launch_begin(&launch, how, stream0); \
    if (result != CUDA_SUCCESS)                            \
        return result;                                     \
    result = real args;                                    \
    launch_end(&launch, result);                           \
    return result;

#define BODY_LAUNCH(symbol, real, stream0, args, how)                    \
    NEED_SESSION(symbol, args)                                           \
    owed_before_attempt(how);                                            \
    struct launch launch;                                                \
    CUresult result = launch_begin(&launch, attempt_work(how), stream0); \
    if (result != CUDA_SUCCESS)                                          \
        return diagnose_launch(how, result);                             \
    result = real args;                                                  \
    launch_end(&launch, result);                                         \
    if (result == CUDA_SUCCESS)                                          \
        return result;                                                   \
    room_forget_refusal();                                               \
    return diagnose_launch(how, result);

#define BODY_SYNC(symbol, real, stream0, args, how)  \
    NEED_SESSION(symbol, args)                       \
    struct wait wait = how;                          \
    uint64_t before = memory_before_wait();          \
    struct drain drain = drain_begin(wait, stream0); \
    CUresult result = real args;                     \
    drain_end(&drain, result);                       \
    if (result == CUDA_SUCCESS)                      \
        memory_after_wait(before, wait, stream0);    \
    return result;

#define BODY_INTAKE(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                        \
    struct intake intake = how;                       \
    CUresult result = intake_begin(&intake);          \
    return result == CUDA_SUCCESS ? intake_end(&intake, real args) : result;

#define BODY_PASS(symbol, real, stream0, args, how) \
    NEED_SESSION(symbol, args)                      \
    return real args;

#define FREQUENT_WRAPPERS(symbol) \
    FREQUENT static __typeof__(*driver.symbol) wrap_##symbol, wrap_##symbol##_ptsz

FREQUENT_WRAPPERS(cuLaunchKernel);
FREQUENT_WRAPPERS(cuLaunchKernelEx);
FREQUENT_WRAPPERS(cuMemAllocAsync);
FREQUENT_WRAPPERS(cuMemAllocFromPoolAsync);
FREQUENT_WRAPPERS(cuMemFreeAsync);

/* Each has a local name too, since the program may define the exported one itself. */
// clang-format off
#define WRAPPER(kind, symbol, base, since, stream0, params, args, how, via) \
    static CUresult plain_##symbol params \
    { \
        BODY_##kind(symbol, driver.symbol, STREAM0_##stream0, args, how) \
    } \
    VIA_##via(symbol, STREAM0_##stream0, params, args, \
              BODY_##kind(symbol, inside_##symbol, STREAM0_##stream0, args, how)) \
    EXPORT CUresult symbol params __attribute__((alias("wrap_" #symbol)));
// clang-format on
HOOKS(WRAPPER)

#define ADDRESS(kind, symbol, ...) (void *)wrap_##symbol,
static void *const addresses[HOOK_COUNT] = {HOOKS(ADDRESS)};

void *wrapper_address(enum hook_id id)
{
    return addresses[id];
}
