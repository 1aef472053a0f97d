#include "base/map.h"

#include "base/inline.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FIRST_CAPACITY = 64
};

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_u64(key) & (map->capacity - 1);
}

/* Where the key is, or the empty place where it would go. */
static size_t place_of(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].key != 0 && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return at;
}

RARE static bool grow(struct map *map)
{
    int saved_errno = errno;
    struct map grown = {.capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY,
                        .count = map->count};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    errno = saved_errno;
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].key != 0)
            grown.entries[place_of(&grown, map->entries[i].key)] = map->entries[i];
    }
    free(map->entries);
    *map = grown;
    return true;
}

struct map_entry *map_claim(struct map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity && !map_get(map, key) && !grow(map))
        return NULL;
    struct map_entry *entry = &map->entries[place_of(map, key)];
    if (entry->key == 0) {
        *entry = (struct map_entry){.key = key};
        map->count++;
    }
    return entry;
}

bool map_put(struct map *map, struct map_entry entry)
{
    struct map_entry *place = map_claim(map, entry.key);
    if (place)
        *place = entry;
    return place != NULL;
}

const struct map_entry *map_get(const struct map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    const struct map_entry *entry = &map->entries[place_of(map, key)];
    return entry->key != 0 ? entry : NULL;
}

const struct map_entry *map_adjust(struct map *map, uint64_t key, int64_t change)
{
    struct map_entry *entry = &map->entries[place_of(map, key)];
    entry->number += (uint64_t)change;
    return entry;
}

/* Moves later entries of the probe sequence back, so that no tombstones build up. */
static void remove_at(struct map *map, size_t hole)
{
    size_t mask = map->capacity - 1;
    for (size_t at = (hole + 1) & mask; map->entries[at].key != 0; at = (at + 1) & mask) {
        size_t from_home = (at - home_of(map, map->entries[at].key)) & mask;
        if (from_home >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].key = 0;
    map->count--;
}

bool map_take(struct map *map, uint64_t key, struct map_entry *taken)
{
    const struct map_entry *entry = map_get(map, key);
    if (!entry)
        return false;
    *taken = *entry;
    remove_at(map, (size_t)(entry - map->entries));
    return true;
}

uint64_t map_take_all(struct map *map, const void *pointer)
{
    uint64_t sum = 0;
    for (size_t at = 0; at < map->capacity; at++) {
        while (map->entries[at].key != 0 && map->entries[at].pointer == pointer) {
            sum += map->entries[at].number;
            remove_at(map, at);
        }
    }
    return sum;
}

const struct map_entry *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        const struct map_entry *entry = &map->entries[(*position)++];
        if (entry->key != 0)
            return entry;
    }
    return NULL;
}

void map_take_visited(struct map *map, size_t *position)
{
    remove_at(map, --*position);
}

bool map_make_room(struct map *map, size_t more)
{
    return (map->count + more) * 2 <= map->capacity || grow(map);
}

void map_clear(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
