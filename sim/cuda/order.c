#include "cuda/order.h"

#include "cuda/stream.h"
#include "engine/waiting.h"

#include <stdlib.h>

/* One stream's frees that nobody has observed, in two rings, oldest first. */
struct backlog {
    struct backlog *next;
    const void *stream;
    struct deferred pending, complete;
};

static struct backlog *backlogs;
static uint64_t last_number;

static struct backlog *backlog_of(const void *stream)
{
    struct backlog *backlog = backlogs;
    while (backlog && backlog->stream != stream)
        backlog = backlog->next;
    return backlog;
}

static struct backlog *new_backlog(const void *stream)
{
    struct backlog *backlog = must_allocate(sizeof *backlog);
    backlog->stream = stream;
    backlog->pending.previous = backlog->pending.next = &backlog->pending;
    backlog->complete.previous = backlog->complete.next = &backlog->complete;
    backlog->next = backlogs;
    return backlogs = backlog;
}

static struct deferred *oldest(const struct deferred *ring)
{
    return ring->next == ring ? NULL : ring->next;
}

static void link_before(struct deferred *deferred, struct deferred *next)
{
    deferred->next = next;
    deferred->previous = next->previous;
    deferred->previous->next = next->previous = deferred;
}

void deferred_cancel(struct deferred *deferred)
{
    deferred->previous->next = deferred->next;
    deferred->next->previous = deferred->previous;
    mark_drop(deferred->mark);
    deferred->mark = NULL;
}

static struct order_entry *entry_for(const struct order *order, const void *stream)
{
    for (size_t i = 0; i < order->count; i++) {
        if (order->entries[i].stream == stream)
            return &order->entries[i];
    }
    return NULL;
}

static void include(struct order *order, struct order_entry position)
{
    struct order_entry *entry = entry_for(order, position.stream);
    if (!entry) {
        order->entries = must_grow(order->entries, order->count, sizeof position);
        order->entries[order->count++] = position;
    } else if (entry->number < position.number) {
        *entry = position;
    }
}

void deferred_queue(struct deferred *deferred, struct stream *stream)
{
    struct backlog *backlog = backlog_of(stream->object.handle);
    if (!backlog)
        backlog = new_backlog(stream->object.handle);
    deferred->mark = stream_mark(stream);
    deferred->position = (struct order_entry){backlog->stream, ++last_number};
    link_before(deferred, &backlog->pending);
    include(&stream->order, deferred->position);
}

void deferred_copy(struct deferred *copy, struct deferred *original)
{
    *copy = *original;
    mark_keep(copy->mark);
    link_before(copy, original);
}

static void complete_reached(struct backlog *backlog)
{
    struct deferred *deferred = NULL;
    while ((deferred = oldest(&backlog->pending)) && mark_reached(deferred->mark)) {
        deferred_cancel(deferred);
        link_before(deferred, &backlog->complete);
        if (deferred->completed)
            deferred->completed(deferred);
    }
}

void deferred_catch_up(void)
{
    if (backlogs)
        advance_and_wake();
    for (struct backlog *backlog = backlogs; backlog; backlog = backlog->next)
        complete_reached(backlog);
}

bool order_covers(const struct order *order, const struct deferred *deferred)
{
    const struct order_entry *entry = entry_for(order, deferred->position.stream);
    return entry && entry->number >= deferred->position.number;
}

bool order_covers_any_pending(const struct order *order)
{
    for (const struct backlog *backlog = backlogs; backlog; backlog = backlog->next) {
        if (oldest(&backlog->pending) && order_covers(order, oldest(&backlog->pending)))
            return true;
    }
    return false;
}

void order_merge(struct order *order, const struct order *other)
{
    size_t kept = 0;
    for (size_t i = 0; i < order->count; i++) {
        if (backlog_of(order->entries[i].stream))
            order->entries[kept++] = order->entries[i];
    }
    order->count = kept;
    for (size_t i = 0; i < other->count; i++) {
        if (backlog_of(other->entries[i].stream))
            include(order, other->entries[i]);
    }
}

void order_clear(struct order *order)
{
    free(order->entries);
    *order = (struct order){0};
}

void order_observe(struct order *order)
{
    for (struct backlog **link = &backlogs; *link;) {
        struct backlog *backlog = *link;
        struct deferred *deferred = NULL;
        complete_reached(backlog);
        while ((deferred = oldest(&backlog->complete)) && order_covers(order, deferred)) {
            deferred_cancel(deferred);
            deferred->observed(deferred);
        }
        if (oldest(&backlog->pending) || oldest(&backlog->complete)) {
            link = &backlog->next;
        } else {
            *link = backlog->next;
            free(backlog);
        }
    }
    order_clear(order);
}
