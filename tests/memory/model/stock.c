/* What the process holds. Any thread may use or free what another took. */
#include "model.h"

enum {
    FULL_COUNT = 120,
    MOST_ITEMS = FULL_COUNT + (8 * MOST_WORKERS)
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct item items[MOST_ITEMS];
static size_t count;

void stock_put(struct item item)
{
    pthread_mutex_lock(&lock);
    if (count == MOST_ITEMS)
        give_up("stock_put", CUDA_ERROR_UNKNOWN);
    items[count++] = item;
    pthread_mutex_unlock(&lock);
}

bool stock_is_full(void)
{
    pthread_mutex_lock(&lock);
    bool full = count >= FULL_COUNT;
    pthread_mutex_unlock(&lock);
    return full;
}

/* KIND_COUNT stands for any kind. */
bool stock_take(struct worker *worker, enum kind kind, struct item *item)
{
    bool found = false;
    uint64_t first = below(worker, UINT32_MAX);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count && !found; i++) {
        struct item *next = &items[(first + i) % count];
        found = (kind == KIND_COUNT || next->kind == kind) &&
                (next->kind >= POOLED || next->site == worker->site);
        if (found) {
            *item = *next;
            *next = items[--count];
        }
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void stock_end_context(const struct site *site)
{
    pthread_mutex_lock(&lock);
    for (size_t i = count; i-- > 0;) {
        if (items[i].site != site || items[i].kind >= POOLED)
            continue;
        if (items[i].allocated)
            items[i].kind = GRAPH_ALLOCATION;
        else
            items[i] = items[--count];
    }
    pthread_mutex_unlock(&lock);
}

/* The rest are for when no worker runs. */

static bool is_managed_in(const struct item *item, const struct site *site)
{
    return item->kind == MANAGED && item->site == site;
}

static bool touches(const struct item *item, uint64_t block)
{
    return item->number / BLOCK_BYTES <= block &&
           block <= (item->number + item->bytes - 1) / BLOCK_BYTES;
}

/* The blocks that it would fill, were all of it on the card. */
uint64_t stock_managed_bytes(const struct site *site)
{
    uint64_t bytes = 0;
    for (const struct item *item = items; item < items + count; item++) {
        for (uint64_t block = item->number / BLOCK_BYTES;
             is_managed_in(item, site) && touches(item, block); block++) {
            const struct item *first = items;
            while (!is_managed_in(first, site) || !touches(first, block))
                first++;
            bytes += first == item ? BLOCK_BYTES : 0;
        }
    }
    return bytes;
}

uint64_t stock_pooled_bytes(CUdevice device)
{
    uint64_t bytes = 0;
    for (const struct item *item = items; item < items + count; item++)
        bytes += item->kind == POOLED && item->site->device == device ? item->bytes : 0;
    return bytes;
}
