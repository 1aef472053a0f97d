/* cuGetProcAddress. The driver chooses the ABI; we only swap its answer for the matching wrapper.
 */
#include "base/log.h"
#include "driver/coverage.h"
#include "preload/gaps.h"
#include "preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

struct request {
    const char *name;
    int version;
    bool per_thread;
};

/* Whether row `id` suits the request better than row `best`, which may be HOOK_COUNT. The newest
 * ABI that the version allows wins, and then the stream variant that was asked for. */
static bool suits_better(enum hook_id id, enum hook_id best, const struct request *request)
{
    if (best == HOOK_COUNT)
        return true;
    const struct hook_info *row = &hook_infos[id];
    const struct hook_info *other = &hook_infos[best];
    if (row->since != other->since)
        return row->since <= request->version &&
               (row->since > other->since || other->since > request->version);
    return row->per_thread == request->per_thread;
}

static bool is_named_export(const void *address)
{
    int saved_errno = errno;
    Dl_info info;
    bool named = dladdr(address, &info) && info.dli_sname && info.dli_saddr == address;
    errno = saved_errno;
    return named;
}

static void warn_unknown_abi(enum hook_id nearest, const struct request *request)
{
    static atomic_bool said[HOOK_COUNT];
    /* The variant for the per-thread stream has the next row, and shares its twin's warning. */
    if (!atomic_exchange(&said[nearest - hook_infos[nearest].per_thread], true))
        log_line(LOG_WARN,
                 "%s for CUDA version %d is newer than this Tranche, so limits do not cover its "
                 "calls; upgrade Tranche",
                 request->name, request->version);
}

static void *substitute(void *real, const struct request *request)
{
    /* Several exports can share one address, so the name narrows the match by address too. */
    enum hook_id by_address = HOOK_COUNT;
    enum hook_id by_version = HOOK_COUNT;
    size_t length = strlen(request->name);
    for (enum hook_id id = 0; id < HOOK_COUNT; id++) {
        const struct hook_info *row = &hook_infos[id];
        bool same_base = hook_has_base(row, request->name, length);
        if (driver_address(id) == real &&
            (same_base || hook_has_symbol(row, request->name, length)) &&
            suits_better(id, by_address, request))
            by_address = id;
        if (same_base && row->since <= request->version && suits_better(id, by_version, request))
            by_version = id;
    }

    if (by_address != HOOK_COUNT)
        return wrapper_address(by_address);
    if (by_version == HOOK_COUNT) {
        if (coverage_gap(request->name))
            gaps_warn(request->name);
        return real;
    }
    if (request->version > COVERAGE_NEWEST_VERSION || !driver_address(by_version) ||
        is_named_export(real)) {
        warn_unknown_abi(by_version, request);
        return real;
    }
    return wrapper_address(by_version);
}

static CUresult finish(CUresult result, const char *name, void **address, int version,
                       cuuint64_t flags)
{
    if (result == CUDA_SUCCESS && name && address && *address) {
        bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        *address = substitute(*address, &(struct request){name, version, per_thread});
    }
    return result;
}

CUresult proc_address_v1(cuGetProcAddress_fn real, const char *name, void **address, int version,
                         cuuint64_t flags)
{
    return finish(real(name, address, version, flags), name, address, version, flags);
}

CUresult proc_address_v2(cuGetProcAddress_v2_fn real, const char *name, void **address, int version,
                         cuuint64_t flags, CUdriverProcAddressQueryResult *status)
{
    return finish(real(name, address, version, flags, status), name, address, version, flags);
}
