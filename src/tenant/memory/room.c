#include "tenant/memory/room.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "tenant/memory.h"
#include "tenant/memory/audit.h"
#include "tenant/memory/await.h"
#include "tenant/memory/book.h"
#include "tenant/memory/pools.h"

#include <stdio.h>

/* Frameworks probe for what fits, so refusals come in bursts. */
#define EXPLAIN_EVERY_NS (10 * SECOND_NS)

bool room_try(struct device *device, uint64_t bytes)
{
    book_lock();
    bool granted = book_reserve(device, bytes);
    book_unlock();
    return granted;
}

void room_release(struct device *device, uint64_t bytes)
{
    book_lock();
    book_unreserve(device, bytes);
    book_unlock();
}

bool room_is_within_reach(struct device *device, uint64_t bytes)
{
    memory_refresh();
    audit(device, AUDIT_NOW);
    book_lock();
    uint64_t spare_bytes = pools_spare_bytes(device) + book_of(device)->deferred_bytes;
    int64_t room_bytes = book_tightest(device).room_bytes;
    book_unlock();
    return excess_u64(bytes, spare_bytes) <= (uint64_t)max_i64(room_bytes, 0);
}

bool room_find(struct device *device, uint64_t bytes)
{
    if (room_try(device, bytes))
        return true;
    if (!room_is_within_reach(device, bytes))
        return false;
    pools_trim(device);
    if (room_try(device, bytes))
        return true;
    await_frees(device);
    pools_trim(device);
    return room_try(device, bytes);
}

bool room_reserve(struct request request)
{
    bool granted = room_find(request.device, request.bytes);
    if (!granted)
        room_refuse(request);
    return granted;
}

struct breakdown {
    char text[256];
};

static struct breakdown describe(const struct holdings *holdings)
{
    static const struct {
        enum memory_kind kind;
        const char *name;
    } kinds[] = {{MEMORY_CONTEXTS, "context and code"},
                 {MEMORY_ALLOCATIONS, "allocations"},
                 {MEMORY_GRAPHS, "graphs"},
                 {MEMORY_POOLS, "pools"}};
    struct breakdown out = {""};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t bytes = holdings->kind_bytes[kinds[i].kind];
        if (bytes)
            length +=
                (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%s %s",
                                 length ? ", " : ": ", kinds[i].name, format_bytes(bytes).text);
    }
    if (holdings->kind_bytes[MEMORY_POOLS])
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, " (%s in use)",
                                   format_bytes(holdings->pool_in_use_bytes).text);
    if (holdings->processes > 1)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, ", in %d processes",
                                   holdings->processes);
    if (holdings->reserved_bytes)
        (void)snprintf(out.text + length, sizeof out.text - length, "; calls under way hold %s",
                       format_bytes(holdings->reserved_bytes).text);
    return out;
}

CUresult room_refuse(struct request request)
{
    static int64_t explain_after_ns; /* under session.lock */
    int64_t now_ns = clock_now_ns();
    book_lock();
    struct tightest tightest = book_tightest(request.device);
    bool explain = tightest.account && now_ns >= explain_after_ns;
    if (explain)
        explain_after_ns = now_ns + EXPLAIN_EVERY_NS;
    book_unlock();

    if (tightest.account)
        account_count_refusal(tightest.account);
    if (explain)
        log_line(LOG_WARN, "refused %s of GPU memory%s: tenant '%s' holds %s of its %s quota%s",
                 format_bytes(request.asked_bytes ? request.asked_bytes : request.bytes).text,
                 request.purpose ? request.purpose : "",
                 ledger_spec(&tightest.account->presence->ledger).name,
                 format_bytes(tightest.holdings.used_bytes).text,
                 format_bytes(tightest.account->quota_bytes).text,
                 describe(&tightest.holdings).text);
    return CUDA_ERROR_OUT_OF_MEMORY;
}
