/* A hash map from non-zero 64-bit keys to small values. A zeroed struct map is empty. Callers do
 * the locking. */
#ifndef TRANCHE_BASE_MAP_H
#define TRANCHE_BASE_MAP_H

#include "base/hash.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t number;
    void *pointer;
    int tag;
};

struct map {
    struct map_entry *entries;
    size_t capacity; /* 0 or a power of two */
    size_t count;
};

/* Starts to fetch a key's place into the cache. It needs no lock, and the table may be gone. Unless
 * it is inlined, GCC finds that it has no effect and drops the call. */
__attribute__((always_inline)) static inline void map_prefetch(uintptr_t entries, size_t capacity,
                                                               uint64_t key)
{
    uintptr_t place = entries + ((hash_u64(key) & (capacity - 1)) * sizeof(struct map_entry));
    // NOLINTBEGIN(performance-no-int-to-ptr): a prefetch never faults
    __builtin_prefetch((const void *)place, 1);
    __builtin_prefetch((const void *)(place + (2 * sizeof(struct map_entry))), 1);
    // NOLINTEND(performance-no-int-to-ptr)
}

/* Adds the entry, or replaces the one with its key. False when the host is out of memory. */
bool map_put(struct map *map, struct map_entry entry);

/* The key's entry, to be filled in before the map changes again. A new one is zero but for its key.
 * NULL when the host is out of memory. */
struct map_entry *map_claim(struct map *map, uint64_t key);

/* The entry, valid until the map changes, or NULL. */
const struct map_entry *map_get(const struct map *map, uint64_t key);

/* Adds to the number of an entry that is there, and returns the entry. */
const struct map_entry *map_adjust(struct map *map, uint64_t key, int64_t change);

/* Removes the entry and copies it out. False when there is none. */
bool map_take(struct map *map, uint64_t key, struct map_entry *taken);

/* Removes every entry whose `pointer` is this one, and returns the sum of their numbers. */
uint64_t map_take_all(struct map *map, const void *pointer);

/* Steps through the entries in no order, from *position = 0, until it returns NULL. The map must
 * not change meanwhile, except by map_take_visited. */
const struct map_entry *map_next(const struct map *map, size_t *position);

/* Removes the entry that map_next has just returned. A kept one may then be visited twice. */
void map_take_visited(struct map *map, size_t *position);

/* After this, that many puts cannot fail. They are a handful at most. */
bool map_make_room(struct map *map, size_t more);

void map_clear(struct map *map);

#endif
