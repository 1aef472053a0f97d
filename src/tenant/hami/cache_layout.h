/* The file that HAMi's monitor maps for each container: version 1.2 of HAMi-core's cache. */
#ifndef TRANCHE_TENANT_HAMI_CACHE_LAYOUT_H
#define TRANCHE_TENANT_HAMI_CACHE_LAYOUT_H

#include <semaphore.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CACHE_MAGIC = 19920718,
    CACHE_MAJOR = 1,
    CACHE_MINOR = 2,
    CACHE_CARDS = 16,
    CACHE_PROCESSES = 1024,
    CACHE_UUID_BYTES = 96,
    CACHE_JUST_LAUNCHED = 2 /* the monitor counts it down, and holds back lower priorities */
};

struct cache_head {
    int32_t magic;
    uint32_t major;
    uint32_t minor;
    uint32_t unused[3];
    sem_t lock;
};

struct cache_cards {
    uint64_t count;
    char uuids[CACHE_CARDS][CACHE_UUID_BYTES];
    uint64_t quota_bytes[CACHE_CARDS];
    uint64_t cap_percent[CACHE_CARDS];
};

struct cache_memory {
    uint64_t context_bytes;
    uint64_t code_bytes;
    uint64_t buffer_bytes;
    uint64_t other_bytes;
    uint64_t total_bytes;
    uint64_t unused[3];
};

struct cache_activity {
    uint64_t video[2];
    uint64_t percent;
    uint64_t unused[3];
};

struct cache_process {
    int32_t pids[2];
    struct cache_memory memory[CACHE_CARDS];
    uint64_t seen_bytes[CACHE_CARDS];
    struct cache_activity activity[CACHE_CARDS];
    int32_t counts; /* 1 if the monitor is to add this entry in */
    uint64_t unused[3];
};

struct cache_tail {
    int32_t process_count;
    int32_t caps_are_on;
    int32_t launched;
    int32_t priority;
    int64_t launched_at_s; /* CLOCK_REALTIME */
    sem_t lock;
};

struct cache {
    struct cache_head head;
    struct cache_cards cards;
    struct cache_process processes[CACHE_PROCESSES];
    struct cache_tail tail;
};

_Static_assert(offsetof(struct cache, processes) == 1856, "the layout is HAMi's");
_Static_assert(offsetof(struct cache, tail) == 2008896, "the layout is HAMi's");
_Static_assert(sizeof(struct cache) == 2008952, "the layout is HAMi's");

#endif
