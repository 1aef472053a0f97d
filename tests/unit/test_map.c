#include "base/map.h"
#include "property.h"

#include <string.h>

enum {
    MOST_KEYS = 600
};

/* The model: entry i is for keys[i], and has key 0 while that key is absent. */
static uint64_t keys[MOST_KEYS];
static struct map_entry model[MOST_KEYS];
static char owners[4];

static void expect_same(const struct map_entry *found, const struct map_entry *right)
{
    EXPECT_EQUAL(found != NULL, right->key != 0);
    if (found)
        EXPECT(found->key == right->key && found->number == right->number &&
               found->pointer == right->pointer && found->tag == right->tag);
}

static void take_all_of(struct map *map, const void *owner)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < MOST_KEYS; i++) {
        if (model[i].key != 0 && model[i].pointer == owner) {
            sum += model[i].number;
            model[i].key = 0;
        }
    }
    EXPECT_EQUAL(map_take_all(map, owner), sum);
}

static size_t index_of(uint64_t key)
{
    size_t i = 0;
    while (i < MOST_KEYS - 1 && keys[i] != key)
        i++;
    return i;
}

/* Visits every entry, and removes those with a tag below this. */
static void sweep(struct map *map, int least_tag)
{
    int visits[MOST_KEYS] = {0};
    bool removed = false;
    size_t position = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(map, &position));) {
        size_t i = index_of(entry->key);
        expect_same(entry, &model[i]);
        visits[i]++;
        if (entry->tag < least_tag) {
            map_take_visited(map, &position);
            model[i].key = 0;
            removed = true;
        }
    }
    EXPECT(!map_next(map, &position));
    for (size_t i = 0; i < MOST_KEYS; i++) {
        if (model[i].key != 0)
            EXPECT_BETWEEN(visits[i], 1, removed ? 2 : 1);
    }
}

static void change_at_random(struct map *map, size_t i)
{
    size_t choice = (size_t)any_between(0, COUNT_OF(owners));
    void *owner = choice < COUNT_OF(owners) ? &owners[choice] : NULL;
    struct map_entry taken;
    if (one_in(200)) {
        take_all_of(map, owner);
    } else if (one_in(200)) {
        sweep(map, one_in(3) ? -1 : (int)any_between(0, 65));
    } else if (model[i].key != 0 && one_in(4)) {
        int64_t change = any_magnitude(0, INT64_MAX) * (one_in(2) ? 1 : -1);
        model[i].number += (uint64_t)change;
        expect_same(map_adjust(map, keys[i], change), &model[i]);
    } else if (one_in(3)) {
        expect_same(map_take(map, keys[i], &taken) ? &taken : NULL, &model[i]);
        model[i].key = 0;
    } else if (one_in(4)) {
        if (model[i].key == 0)
            model[i] = (struct map_entry){.key = keys[i]};
        expect_same(map_claim(map, keys[i]), &model[i]);
    } else {
        model[i] = (struct map_entry){keys[i], (uint64_t)any_magnitude(0, INT64_MAX), owner,
                                      (int)any_between(-1, 64)};
        EXPECT(map_put(map, model[i]));
    }
}

static void the_map_agrees_with_a_plain_list(void)
{
    struct map map = {0};
    int64_t key_count = any_magnitude(1, MOST_KEYS);
    int64_t alignment_bits = any_between(0, 40);
    memset(model, 0, sizeof model);
    for (size_t i = 0; i < MOST_KEYS; i++)
        keys[i] = (i + 1 + (MOST_KEYS * (uint64_t)any_between(0, 1000))) << alignment_bits;

    for (int round = 0; round < 20; round++) {
        size_t count = 0;
        for (size_t i = 0; i < MOST_KEYS; i++) {
            expect_same(map_get(&map, keys[i]), &model[i]);
            count += model[i].key != 0;
        }
        EXPECT_EQUAL(map.count, count);
        EXPECT(!map_get(&map, 0));
        for (int change = 0; change < 200; change++)
            change_at_random(&map, (size_t)any_between(0, key_count - 1));
    }
    map_clear(&map);
    EXPECT(!map_get(&map, keys[0]));
    EXPECT(!map_next(&map, &(size_t){0}));
}

static void endless_turnover_does_not_grow_it(void)
{
    struct map map = {0};
    struct map_entry taken;
    uint64_t live = (uint64_t)any_magnitude(1, 1000);
    for (uint64_t key = 1; key < 50000; key++) {
        EXPECT(map_put(&map, (struct map_entry){.key = key}));
        EXPECT_EQUAL(key > live && map_take(&map, key - live, &taken), key > live);
    }
    EXPECT(map.capacity <= 256 + (8 * live));
    map_clear(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(the_map_agrees_with_a_plain_list, 300),
        PROPERTY(endless_turnover_does_not_grow_it, 10),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
