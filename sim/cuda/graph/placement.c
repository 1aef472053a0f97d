#include "cuda/graph/placement.h"

#include "base/units.h"
#include "cuda/memory/allocation.h"
#include "cuda/ranges.h"

#include <stdlib.h>

static struct arena *own_arena(const struct graph *graph, CUdevice device)
{
    for (size_t i = graph->step_count; graph->allocation_count && i-- > 0;) {
        const struct step *step = &graph->steps[i];
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && arena_device(step->arena) == device)
            return step->arena;
    }
    return NULL;
}

/* Adds to a set in which overlapping ranges become one. */
static void cover(struct ranges *ranges, uint64_t start, uint64_t end)
{
    const struct range *range = NULL;
    while ((range = ranges_next(ranges, start)) && range->start < end) {
        start = min_u64(start, range->start);
        end = end > range->start + range->bytes ? end : range->start + range->bytes;
        ranges_remove(ranges, range->start);
    }
    ranges_add(ranges, (struct range){start, end - start, NULL});
}

/* The arena's allocations that may still be in use when the new step runs. */
static struct ranges still_in_use(const struct graph *graph, const struct step *next)
{
    bool *before = graph_steps_before(graph, next->added ? NO_LANE : next->lane, next->parents,
                                      next->parent_count);
    struct ranges in_use = {0};
    for (size_t i = 0; i < graph->step_count; i++) {
        const struct step *step = &graph->steps[i];
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && step->arena == next->arena &&
            !(step->freed_at && before[step->freed_at]))
            cover(&in_use, step->address, step->address + round_up(step->bytes, ALIGNMENT_BYTES));
    }
    free(before);
    return in_use;
}

/* A reused range lies within one that the arena was once extended by. */
static bool find_room(const struct ranges *in_use, uint64_t address, struct step *step)
{
    while (arena_at(address) == step->arena) {
        const struct allocation *slot = allocation_at(address);
        const struct range *next = ranges_next(in_use, address);
        uint64_t slot_end = slot->address + slot->storage->size;
        bool blocked = next && next->start < slot_end;
        uint64_t end = blocked ? next->start : slot_end;
        if (end > address && end - address >= step->bytes) {
            step->address = address;
            return true;
        }
        address = blocked ? next->start + next->bytes : slot_end;
    }
    return false;
}

static bool reuse(const struct graph *graph, struct step *step)
{
    struct ranges in_use = still_in_use(graph, step);
    bool found = find_room(&in_use, arena_start(step->arena), step);
    while (in_use.root)
        ranges_remove(&in_use, ranges_next(&in_use, 0)->start);
    return found;
}

CUresult placement_allocate(const struct graph *graph, struct step *step, CUdevice device)
{
    step->arena = arena_keep(own_arena(graph, device));
    if (step->arena && graph->free_count && reuse(graph, step))
        return CUDA_SUCCESS;
    if (!step->arena)
        step->arena = arena_new(device);
    CUresult result = arena_extend(step->arena, step->bytes, &step->address);
    if (result != CUDA_SUCCESS)
        arena_drop(step->arena);
    return result;
}

CUresult placement_free(struct graph *graph, struct step *step)
{
    struct arena *arena = arena_at(step->address);
    if (!arena)
        return CUDA_ERROR_INVALID_VALUE;
    size_t count = graph->step_count;
    while (count && !(graph->steps[count - 1].arena == arena &&
                      graph->steps[count - 1].address == step->address))
        count--;
    if (count ? graph->steps[count - 1].type == CU_GRAPH_NODE_TYPE_MEM_FREE
              : arena == own_arena(graph, arena_device(arena)))
        return CUDA_ERROR_INVALID_VALUE;
    if (count)
        graph->steps[count - 1].freed_at = graph->step_count;
    step->frees_own = count > 0;
    step->arena = arena_keep(arena);
    return CUDA_SUCCESS;
}
