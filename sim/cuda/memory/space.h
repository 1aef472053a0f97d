/* Runs of addresses. Device addresses lie above the host's, so a program that reads one from the
 * host crashes, as it does with a real card. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_SPACE_H
#define TRANCHE_SIM_CUDA_MEMORY_SPACE_H

#include "engine/storage.h"

#define FIRST_DEVICE_ADDRESS (UINT64_C(1) << 48)
#define ALIGNMENT_BYTES UINT64_C(512)
#define BLOCK_BYTES (UINT64_C(2) << 20)
#define CHUNK_BYTES (UINT64_C(32) << 20) /* in which pools and graphs take memory */

struct space {
    uint64_t start, bytes;
    struct storage *host; /* if the addresses are the host's */
};

static inline uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* The alignment is a multiple of BLOCK_BYTES. Freed addresses are reused at once, as by the real
 * driver. */
struct space space_on_device(uint64_t bytes, uint64_t alignment);
bool space_on_host(uint64_t bytes, uint64_t alignment, struct space *space);

/* Takes a zeroed space too. */
void space_release(const struct space *space);

/* New storage for an allocation in the space. */
struct storage *space_storage(const struct space *space, uint64_t address, size_t bytes);

#endif
