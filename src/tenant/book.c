#include "tenant/book.h"

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "base/map.h"
#include "tenant/session.h"

/* Frameworks probe for what fits, so refusals come in bursts. */
#define EXPLAIN_EVERY_NS (10 * SECOND_NS)

/* Under session.lock. */
static struct map blocks;
static int64_t explain_after_ns;

static void refund(struct device *device, uint64_t bytes)
{
    for (int level = 0; level < device->levels; level++)
        account_refund(&device->accounts[level], bytes);
}

static void cancel(const struct block *block, int levels)
{
    for (int level = 0; level < levels; level++)
        account_cancel(&block->device->accounts[level], block->bytes);
}

static void explain_refusal(struct account *account, uint64_t bytes)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns < explain_after_ns)
        return;
    explain_after_ns = now_ns + EXPLAIN_EVERY_NS;
    log_line(LOG_WARN, "refused %s of GPU memory: tenant '%s' holds %s of its %s quota",
             format_bytes(bytes).text, ledger_spec(&account->presence->ledger).name,
             format_bytes(account_held_bytes(account)).text,
             format_bytes(account->quota_bytes).text);
}

bool book_reserve(const struct block *block)
{
    struct device *device = block->device;
    int level = 0;
    pthread_mutex_lock(&session.lock);
    while (level < device->levels && account_reserve(&device->accounts[level], block->bytes))
        level++;
    bool granted = level == device->levels;
    if (!granted) {
        cancel(block, level);
        explain_refusal(&device->accounts[level], block->bytes);
    }
    pthread_mutex_unlock(&session.lock);
    return granted;
}

void book_cancel(const struct block *block)
{
    pthread_mutex_lock(&session.lock);
    cancel(block, block->device->levels);
    pthread_mutex_unlock(&session.lock);
}

/* If the host is out of memory the block stays charged until the process ends. */
static void enter(const struct block *block, CUdeviceptr address)
{
    /* The driver gave this address out again, so it was freed by a route that we do not see. */
    struct map_entry stale;
    if (map_take(&blocks, address, &stale))
        refund(device_peek(stale.tag), stale.number);
    map_put(&blocks,
            (struct map_entry){address, block->bytes, block->context, block->device->ordinal});
}

void book_commit(const struct block *block, CUdeviceptr address)
{
    pthread_mutex_lock(&session.lock);
    enter(block, address);
    for (int level = 0; level < block->device->levels; level++)
        account_commit(&block->device->accounts[level], block->bytes);
    pthread_mutex_unlock(&session.lock);
}

struct block book_take(CUdeviceptr address)
{
    struct map_entry entry;
    pthread_mutex_lock(&session.lock);
    bool found = map_take(&blocks, address, &entry);
    pthread_mutex_unlock(&session.lock);
    return found ? (struct block){.device = device_peek(entry.tag),
                                  .context = entry.pointer,
                                  .bytes = entry.number}
                 : (struct block){0};
}

void book_close(const struct block *block, CUdeviceptr address, bool freed)
{
    if (!block->device)
        return;
    pthread_mutex_lock(&session.lock);
    if (freed)
        refund(block->device, block->bytes);
    else
        enter(block, address);
    pthread_mutex_unlock(&session.lock);
}

void book_refund_context(CUcontext context, struct device *device)
{
    pthread_mutex_lock(&session.lock);
    refund(device, map_take_all(&blocks, context));
    pthread_mutex_unlock(&session.lock);
}

uint64_t book_room_bytes(struct device *device)
{
    uint64_t room_bytes = UINT64_MAX;
    pthread_mutex_lock(&session.lock);
    for (int level = 0; level < device->levels; level++) {
        struct account *account = &device->accounts[level];
        if (account->quota_bytes)
            room_bytes =
                min_u64(room_bytes, account->quota_bytes -
                                        min_u64(account_held_bytes(account), account->quota_bytes));
    }
    pthread_mutex_unlock(&session.lock);
    return room_bytes;
}
