/* The memory of graphs. An arena is the addresses of one graph's allocations on one device. They
 * have memory behind them only from an upload or launch, in chunks that pass between arenas and
 * stay with the process until it trims them. */
#ifndef TRANCHE_SIM_CUDA_MEMORY_ARENA_H
#define TRANCHE_SIM_CUDA_MEMORY_ARENA_H

#include "cuda/stream.h"

struct arena;

/* Counted: nodes and live allocations keep it. These two take NULL. */
struct arena *arena_keep(struct arena *arena);
void arena_drop(struct arena *arena);

struct arena *arena_new(CUdevice device);
CUdevice arena_device(const struct arena *arena);
uint64_t arena_start(const struct arena *arena);

/* The arena that gave this address, or NULL. */
struct arena *arena_at(uint64_t address);

/* Addresses that the arena has never used. */
CUresult arena_extend(struct arena *arena, uint64_t bytes, uint64_t *address);

/* Gives it chunks that work queued in this stream from now on may use. */
CUresult arena_map(struct arena *arena, const struct stream *stream);

/* Its chunks are busy until the stream has done what is now queued. */
void arena_occupy(struct arena *arena, struct stream *stream);

/* An allocation is live from the launch that makes it until its free, which may have no stream. */
bool arena_is_live(const struct arena *arena, uint64_t address);
void arena_allocate(struct arena *arena, uint64_t address, uint64_t bytes);
CUresult arena_free(uint64_t address, struct stream *stream);

CUresult arena_trim(CUdevice device);
CUresult arena_get_attribute(CUdevice device, int attribute, void *value);
CUresult arena_set_attribute(CUdevice device, int attribute, const void *value);

#endif
