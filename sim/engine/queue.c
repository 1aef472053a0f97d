/* The lifetimes of queues, marks and operations. */
#include "engine/engine.h"

#include <stdlib.h>

struct queue *queue_new(int card)
{
    struct queue *queue = must_allocate(sizeof *queue);
    queue->card = card;
    return queue;
}

void queue_abandon(struct queue *queue)
{
    if (queue->head)
        queue->abandoned = true;
    else
        free(queue);
}

struct mark *queue_mark(struct queue *queue)
{
    struct op *last = queue->tail;
    if (!last)
        return NULL;
    if (!last->mark) {
        last->mark = must_allocate(sizeof *last->mark);
        *last->mark = (struct mark){.references = 1,
                                    .queue = queue,
                                    .position_ns = queue->queued_ns,
                                    .path_ns = queue->path_ns};
    }
    return mark_keep(last->mark);
}

struct mark *mark_keep(struct mark *mark)
{
    if (mark)
        mark->references++;
    return mark;
}

void mark_drop(struct mark *mark)
{
    if (mark && --mark->references == 0)
        free(mark);
}

bool mark_reached(const struct mark *mark)
{
    return !mark || !mark->queue;
}

void op_keep(const struct op *op)
{
    mark_keep(op->awaited);
    storage_keep(op->effect.to.storage);
    storage_keep(op->effect.from.storage);
}

void op_drop(const struct op *op)
{
    mark_drop(op->awaited);
    storage_drop(op->effect.to.storage);
    storage_drop(op->effect.from.storage);
}
