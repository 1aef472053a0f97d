#include "cuda/memory/block.h"

#include "cuda/memory/pool.h"
#include "cuda/ranges.h"
#include "machine/machine.h"

#include <stdlib.h>

enum {
    ADDRESS_KEY_BITS = 50
};

/* The room left in the shared blocks of one context and class. A piece goes to the start of the
 * smallest hole that fits it. */
struct packer {
    struct packer *next;
    unsigned long long context_id;
    uint64_t class;
    size_t block_count;
    struct ranges holes;   /* each owned by its block */
    struct ranges by_size; /* the same, at size_key */
};

static struct packer *packers;

static uint64_t size_key(uint64_t address, uint64_t bytes)
{
    return bytes / ALIGNMENT_BYTES << ADDRESS_KEY_BITS | address / ALIGNMENT_BYTES;
}

static void add_hole(struct block *block, uint64_t address, uint64_t bytes)
{
    if (bytes == 0)
        return;
    ranges_add(&block->packer->holes, (struct range){address, bytes, block});
    ranges_add(&block->packer->by_size, (struct range){size_key(address, bytes), 1, block});
}

/* Removes the block's hole around this address and returns its size, or 0 if there is none. */
static uint64_t take_hole(const struct block *block, uint64_t address)
{
    struct packer *packer = block->packer;
    if (ranges_find(&packer->holes, address, 1) != block)
        return 0;
    struct range hole = *ranges_next(&packer->holes, address);
    ranges_remove(&packer->holes, hole.start);
    ranges_remove(&packer->by_size, size_key(hole.start, hole.bytes));
    return hole.bytes;
}

static struct packer *find_packer(const struct context *context, uint64_t class)
{
    struct packer *packer = packers;
    while (packer && (packer->context_id != context->id || packer->class != class))
        packer = packer->next;
    return packer;
}

static void start_sharing(struct block *block, const struct context *context, uint64_t class)
{
    block->packer = find_packer(context, class);
    if (!block->packer) {
        block->packer = must_allocate(sizeof *block->packer);
        *block->packer =
            (struct packer){.next = packers, .context_id = context->id, .class = class};
        packers = block->packer;
    }
    block->packer->block_count++;
    add_hole(block, block->space.start + block->used_bytes, BLOCK_BYTES - block->used_bytes);
}

static void leave_packer(struct packer *packer)
{
    if (!packer || --packer->block_count > 0)
        return;
    struct packer **link = &packers;
    while (*link != packer)
        link = &(*link)->next;
    *link = packer->next;
    free(packer);
}

static bool take_from_hole(const struct packer *packer, uint64_t bytes, struct piece *piece)
{
    const struct range *best = packer ? ranges_next(&packer->by_size, size_key(0, bytes)) : NULL;
    if (!best)
        return false;
    struct block *block = best->owner;
    uint64_t address = best->start % (UINT64_C(1) << ADDRESS_KEY_BITS) * ALIGNMENT_BYTES;
    add_hole(block, address + bytes, take_hole(block, address) - bytes);
    block->used_bytes += bytes;
    *piece = (struct piece){block, address, bytes};
    return true;
}

static bool take_space(int card, uint64_t class, uint64_t bytes, struct space *space)
{
    if (class == CLASS_MANAGED)
        return space_on_host(bytes, BLOCK_BYTES, space);
    if (!pool_take_card_bytes(card, round_up(bytes, BLOCK_BYTES)))
        return false;
    *space = space_on_device(bytes, BLOCK_BYTES);
    return true;
}

CUresult piece_take(const struct context *context, uint64_t class, uint64_t bytes,
                    struct piece *piece)
{
    if (bytes > 4 * settings.model->total_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    bytes = round_up(bytes, ALIGNMENT_BYTES);
    if (bytes < BLOCK_BYTES && take_from_hole(find_packer(context, class), bytes, piece))
        return CUDA_SUCCESS;
    struct space space;
    if (!take_space(context->card, class, bytes, &space))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct block *block = must_allocate(sizeof *block);
    *block = (struct block){.space = space, .used_bytes = bytes, .card = context->card};
    if (bytes < BLOCK_BYTES)
        start_sharing(block, context, class);
    *piece = (struct piece){block, space.start, bytes};
    return CUDA_SUCCESS;
}

void piece_return(struct piece piece)
{
    struct block *block = piece.block;
    if (!block)
        return;
    uint64_t before = block->packer ? take_hole(block, piece.address - 1) : 0;
    uint64_t after = block->packer ? take_hole(block, piece.address + piece.bytes) : 0;
    block->used_bytes -= piece.bytes;
    if (block->used_bytes) {
        add_hole(block, piece.address - before, before + piece.bytes + after);
        return;
    }
    if (!block->space.host)
        machine_return_bytes(block->card, block->space.bytes);
    share_set_hold(&block->share, HOLD_NONE);
    space_release(&block->space);
    leave_packer(block->packer);
    free(block);
}
