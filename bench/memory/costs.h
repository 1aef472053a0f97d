/* What a limiter adds to the calls that allocate and free. Each prints one JSON object, with pairs
 * of mean times: through the entry point that the program was given, and through the driver's. */
#ifndef TRANCHE_BENCH_MEMORY_COSTS_H
#define TRANCHE_BENCH_MEMORY_COSTS_H

#include <stdbool.h>
#include <stddef.h>

#define FEW_BLOCKS 100
#define MOST_BLOCKS 100000

/* A stream-ordered allocation and its free. */
void cost_of_pairs(bool nearly_full);

/* A free, with FEW_BLOCKS live blocks and then with more, up to MOST_BLOCKS. */
void cost_of_frees(bool stream_ordered, size_t many_blocks);

#endif
