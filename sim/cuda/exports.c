#include "cuda/exports.h"

#include "cuda/array.h"
#include "cuda/capture.h"
#include "cuda/device.h"
#include "cuda/event.h"
#include "cuda/launch.h"
#include "cuda/memory.h"
#include "cuda/module.h"
#include "cuda/pool.h"
#include "cuda/transfer.h"
#include "engine/waiting.h"
#include "extension.h"
#include "machine/settings.h"

/* The signatures are the driver's, whatever use the model has for each parameter. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)

#define EXPORT __attribute__((visibility("default")))

#define IN(handle, action) ((found = stream_find(handle, &on)) ? found : (action))
#define ON(handle, action) ((found = stream_find_for_work(handle, &on)) ? found : (action))

#define AFTER_INIT(action) ((found = call_check(INIT)) ? found : (action))

#define INDEX(symbol, ...) INDEX_##symbol,
enum {
    EXPORTS(INDEX) EXPORT_COUNT
};

#define DEFINE(symbol, base, since, stream0, needs, params, result) \
    EXPORT CUresult symbol params;                                  \
    CUresult symbol params                                          \
    {                                                               \
        __attribute__((unused)) struct stream *on = NULL;           \
        CUresult found = call_enter(&exports[INDEX_##symbol]);      \
        return call_leave(found ? found : (result));                \
    }
EXPORTS(DEFINE)

// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

#define ROW(symbol, base, since, stream0, needs, params, result) \
    {#symbol, #base, since, stream0, needs, (void (*)(void))(symbol)},
const struct export exports[] = {EXPORTS(ROW)};
const size_t export_count = EXPORT_COUNT;

EXPORT int simBusyNanoseconds(int device, uint64_t *ns)
{
    CUresult result =
        call_enter_uncounted() ? device_busy_ns(device, ns) : CUDA_ERROR_NOT_INITIALIZED;
    return (int)call_leave(result);
}

EXPORT uint64_t simMisuseCount(void)
{
    call_enter_uncounted();
    uint64_t count = misuse_count();
    call_leave(CUDA_SUCCESS);
    return count;
}
