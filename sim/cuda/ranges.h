/* A sorted set of address ranges that do not overlap. A zeroed one is empty. Every operation takes
 * logarithmic time. */
#ifndef TRANCHE_SIM_CUDA_RANGES_H
#define TRANCHE_SIM_CUDA_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, bytes;
    void *owner;
};

struct ranges {
    struct range_node *root;
};

void ranges_add(struct ranges *ranges, struct range range);
void ranges_remove(struct ranges *ranges, uint64_t start);

/* The first range that ends after this address, or NULL. It is valid until it is removed. */
const struct range *ranges_next(const struct ranges *ranges, uint64_t address);

/* The owner of the first range that overlaps these bytes, or NULL. */
void *ranges_find(const struct ranges *ranges, uint64_t start, uint64_t bytes);

/* The lowest address at which the bytes fit, from `low`, below which no range lies. */
uint64_t ranges_first_gap(const struct ranges *ranges, uint64_t low, uint64_t bytes);

/* Likewise, the start of the smallest gap in which they fit. */
uint64_t ranges_smallest_gap(const struct ranges *ranges, uint64_t low, uint64_t bytes);

#endif
