#include "tenant/memory/room.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "config/limits_file.h"
#include "tenant/memory.h"
#include "tenant/memory/audit.h"
#include "tenant/memory/await.h"
#include "tenant/memory/book.h"
#include "tenant/memory/eviction.h"
#include "tenant/memory/measure.h"
#include "tenant/memory/pools.h"

#include <stdio.h>

#define EXPLAIN_EVERY_NS (10 * SECOND_NS)

static STATIC_TLS struct refusal last_refusal;

struct tightest room_look(struct device *device)
{
    book_lock();
    struct tightest tightest = book_tightest(device);
    book_unlock();
    return tightest;
}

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

static bool find(struct device *device, uint64_t bytes)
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

bool room_find(struct device *device, uint64_t bytes)
{
    for (;;) {
        eviction_wait();
        bool granted = find(device, bytes);
        if (!granted || !eviction_overtook())
            return granted;
        room_release(device, bytes);
    }
}

bool room_reserve(struct request request)
{
    bool granted = room_find(request.device, request.bytes);
    if (!granted)
        room_refuse(request);
    return granted;
}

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

struct breakdown room_describe_holder(const struct account *account, uint64_t held_bytes,
                                      const char *when)
{
    struct tenant_spec spec = ledger_spec(&account->presence->ledger);
    struct short_text used = format_bytes(held_bytes);
    struct short_text quota = format_bytes(account_quota_bytes(account));
    struct breakdown out;
    if (spec.role == ROLE_CEILING)
        (void)snprintf(out.text, sizeof out.text,
                       "your tenants together %shold %s of your %s ceiling (" LIMITS_FILE_PATH ")",
                       when, used.text, quota.text);
    else
        (void)snprintf(out.text, sizeof out.text, "tenant '%s' %sholds %s of its %s quota",
                       spec.name, when, used.text, quota.text);
    return out;
}

bool room_may_explain(_Atomic int64_t *after_ns)
{
    int64_t now_ns = clock_now_ns();
    int64_t due_ns = atomic_load(after_ns);
    return now_ns >= due_ns &&
           atomic_compare_exchange_strong(after_ns, &due_ns, now_ns + EXPLAIN_EVERY_NS);
}

void room_report_excess(struct device *device)
{
    static _Atomic int64_t explain_after_ns;
    struct tightest tightest = room_look(device);
    if (tightest.room_bytes < -(int64_t)(GRACE_BYTES + SUNDRIES_BYTES) &&
        room_may_explain(&explain_after_ns))
        log_line(LOG_WARN,
                 "the driver took GPU memory that could not be foreseen, and %s%s. It gets no "
                 "more until it frees some",
                 room_describe_holder(tightest.account, tightest.holdings.used_bytes, "now ").text,
                 describe(&tightest.holdings).text);
}

CUresult room_refuse(struct request request)
{
    static _Atomic int64_t explain_after_ns;
    struct tightest tightest = room_look(request.device);
    last_refusal = (struct refusal){
        .request = request,
        .account = tightest.account,
        .held_bytes = tightest.holdings.used_bytes + tightest.holdings.reserved_bytes,
        .is_explained = tightest.account && room_may_explain(&explain_after_ns)};
    if (tightest.account)
        account_count_refusal(tightest.account);
    if (last_refusal.is_explained)
        log_line(LOG_WARN, "refused %s of GPU memory%s: %s%s",
                 format_bytes(request.asked_bytes ? request.asked_bytes : request.bytes).text,
                 request.purpose ? request.purpose : "",
                 room_describe_holder(tightest.account, tightest.holdings.used_bytes, "").text,
                 describe(&tightest.holdings).text);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

const struct refusal *room_last_refusal(void)
{
    return last_refusal.account ? &last_refusal : NULL;
}

void room_forget_refusal(void)
{
    last_refusal.account = NULL;
}
