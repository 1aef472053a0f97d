/* Memory that is taken in multiples of 2 MiB. Pieces under that size share a block with others of
 * their context and class, and the block goes with the last of them. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_BLOCK_H
#define TRANCHE_SIM_CUDA_MEMORY_BLOCK_H

#include "cuda/context.h"
#include "cuda/memory/space.h"
#include "machine/shares.h"

enum {
    CLASS_PLAIN,
    CLASS_MANAGED /* takes none of the card's memory; a small array's class is its slot's size */
};

struct block {
    struct space space;
    uint64_t used_bytes;
    int card;
    struct packer *packer;   /* NULL if it holds one piece */
    struct share_name share; /* once another process may open it */
};

struct piece {
    struct block *block;
    uint64_t address, bytes;
};

CUresult piece_take(const struct context *context, uint64_t class, uint64_t bytes,
                    struct piece *piece);

/* Takes a zeroed piece too. */
void piece_return(struct piece piece);

#endif
