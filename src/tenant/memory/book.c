#include "tenant/memory/book.h"

struct book books[MOST_DEVICES];
STATIC_TLS bool book_is_ours;

OUT_OF_LINE static void cancel(struct device *device, int levels, uint64_t bytes)
{
    for (int level = 0; level < levels; level++)
        account_cancel(&device->accounts[level], bytes);
}

OUT_OF_LINE static bool reserve(struct device *device, uint64_t bytes)
{
    for (int level = 0; level < device->levels; level++) {
        if (!account_reserve(&device->accounts[level], bytes)) {
            cancel(device, level, bytes);
            return false;
        }
    }
    return true;
}

bool book_reserve(struct device *device, uint64_t bytes)
{
    if (bytes && !reserve(device, bytes))
        return false;
    /* Without a quota the size can be anything, and the sum wraps harmlessly for the call. */
    book_of(device)->reserved_bytes += bytes;
    return true;
}

OUT_OF_LINE void book_keep_reserved(struct device *device, uint64_t bytes)
{
    for (int level = 0; level < device->levels; level++)
        account_keep(&device->accounts[level], bytes);
    book_of(device)->reserved_bytes += bytes;
}

void book_unreserve(struct device *device, uint64_t bytes)
{
    if (bytes == 0)
        return;
    cancel(device, device->levels, bytes);
    book_of(device)->reserved_bytes -= bytes;
}

OUT_OF_LINE static void use(struct device *device, enum memory_kind kind, uint64_t bytes)
{
    for (int level = 0; bytes && level < device->levels; level++)
        account_use(&device->accounts[level], kind, bytes);
}

OUT_OF_LINE static void refund(struct device *device, enum memory_kind kind, uint64_t bytes)
{
    for (int level = 0; bytes && level < device->levels; level++)
        account_refund(&device->accounts[level], kind, bytes);
}

void book_add(struct charge charge)
{
    if (charge.bytes == 0)
        return;
    use(charge.device, charge.kind, charge.bytes);
    if (!charge.unseen) {
        book_of(charge.device)->known_bytes += charge.bytes;
        book_of(charge.device)->risen_bytes += charge.bytes;
    }
}

void book_remove(struct charge charge)
{
    if (charge.bytes == 0)
        return;
    refund(charge.device, charge.kind, charge.bytes);
    if (!charge.unseen) {
        book_of(charge.device)->known_bytes -= charge.bytes;
        book_of(charge.device)->fallen_bytes += charge.bytes;
    }
}

void book_begin_freeing(struct charge charge)
{
    if (!charge.unseen)
        book_of(charge.device)->freeing_bytes += charge.bytes;
}

void book_end_freeing(struct charge charge)
{
    if (!charge.unseen)
        book_of(charge.device)->freeing_bytes -= charge.bytes;
}

void book_set_measured(struct device *device, uint64_t bytes)
{
    struct book *book = book_of(device);
    use(device, MEMORY_CONTEXTS, excess_u64(bytes, book->measured_bytes));
    refund(device, MEMORY_CONTEXTS, excess_u64(book->measured_bytes, bytes));
    book->settlements += bytes != book->measured_bytes;
    book->measured_bytes = bytes;
}

void book_set_pool_use(struct device *device, uint64_t in_use_bytes)
{
    book_of(device)->pool_in_use_bytes = in_use_bytes;
    for (int level = 0; level < device->levels; level++)
        account_set_pool_use(&device->accounts[level], in_use_bytes);
}

OUT_OF_LINE struct tightest book_tightest(struct device *device)
{
    struct tightest tightest = {.room_bytes = INT64_MAX};
    for (int level = 0; level < device->levels; level++) {
        struct account *account = &device->accounts[level];
        uint64_t quota_bytes = account_quota_bytes(account);
        if (!quota_bytes)
            continue;
        struct holdings holdings = account_holdings(account);
        int64_t room_bytes = (int64_t)min_u64(quota_bytes, INT64_MAX - 1) -
                             (int64_t)min_u64(holdings.used_bytes, INT64_MAX);
        if (room_bytes < tightest.room_bytes)
            tightest = (struct tightest){account, holdings, room_bytes};
    }
    return tightest;
}
