/* Frees in stream order. One is pending until its stream reaches it, and then complete. The driver
 * lets the memory go only once a synchronise has covered the free. */
#ifndef TRANCHE_SIM_CUDA_ORDER_H
#define TRANCHE_SIM_CUDA_ORDER_H

#include "engine/engine.h"

/* The frees that a stream or an event comes after: for each stream, the last. Zeroed, none. */
struct order {
    struct order_entry {
        const void *stream; /* its handle */
        uint64_t number;
    } * entries;
    size_t count;
};

/* The first member of a freer's own record. */
struct deferred {
    void (*completed)(struct deferred *deferred); /* may be NULL */
    void (*observed)(struct deferred *deferred);  /* the record is then the freer's again */

    struct deferred *previous, *next;
    struct order_entry position;
    struct mark *mark;
};

struct stream;

/* Queues a free whose two functions are set. */
void deferred_queue(struct deferred *deferred, struct stream *stream);

/* For the second half of a free that was split. */
void deferred_copy(struct deferred *copy, struct deferred *original);

void deferred_cancel(struct deferred *deferred);

/* Completes the frees that their streams have reached. */
void deferred_catch_up(void);

bool order_covers(const struct order *order, const struct deferred *deferred);
bool order_covers_any_pending(const struct order *order);
void order_merge(struct order *order, const struct order *other);
void order_clear(struct order *order);

/* Ends a synchronise that waited for these frees, and clears the order. */
void order_observe(struct order *order);

#endif
