/* A tenant's record: a file in the state directory (see ledger/filing.h). This is an ABI between
 * processes that may run different releases. Fields keep their place and meaning, new ones take
 * reserved space in which zero means "absent", and anything else needs a new version.
 *
 * Only the owner can write the file; everybody can read it. Every change is one atomic operation,
 * so a process can die or stop anywhere. Locks are open-file-description locks on single bytes:
 *
 *   byte 0      the lease: read-locked by the tenant's processes, write-locked to remove the file
 *   byte 1 + i  write-locked by the process that owns slots[i]
 *   byte 4096   write-locked by a command while it changes the tenant
 *   from 4097   in an outermost tenant, the lock on its family: see ledger/command_lock.h */
#ifndef TRANCHE_LEDGER_RECORD_H
#define TRANCHE_LEDGER_RECORD_H

#include "ledger/ledger.h"
#include "policy/timeline.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_MAGIC "tranche"
#define RECORD_SUFFIX ".tenant"
#define CEILING_SUFFIX ".ceiling"

enum {
    RECORD_VERSION = 1,
    RECORD_LEASE_BYTE = 0,
    RECORD_FIRST_SLOT_BYTE = 1,
    RECORD_CONTROL_BYTE = 4096,
    RECORD_FIRST_FAMILY_BYTE = 4097,
    RECORD_FAMILY_BYTES = 1 << 22 /* one for each PID */
};

/* A limit that was changed after the start: the value, under CHANGED_IS_SET. */
enum changed_limit {
    CHANGED_MEMORY,
    CHANGED_COMPUTE,
    CHANGED_GUARANTEE,
    CHANGED_PRIORITY,
    CHANGED_COUNT
};
#define CHANGED_IS_SET (UINT64_C(1) << 63)
#define CHANGED_IS_PPM (UINT64_C(1) << 62) /* of memory, which is otherwise in bytes */

struct record_header {
    /* Written before the file gets its name. */
    char magic[8];
    uint32_t version;
    uint32_t record_bytes;
    char name[TENANT_NAME_BYTES];
    char parent[TENANT_NAME_BYTES];
    uint64_t memory_bytes;
    uint32_t memory_ppm;
    uint32_t compute_ppm;

    _Atomic uint32_t slots_used; /* no slot from here on has ever been taken */
    uint32_t padding;
    _Atomic int64_t overdue_ns; /* when a process last saw work that should have finished */

    /* These three are also written before the file gets its name. */
    uint32_t guarantee_ppm;
    uint32_t priority;
    uint32_t controllable; /* 1 if the release that made it heeds the next three */

    _Atomic uint32_t run_state;
    _Atomic uint64_t changed[CHANGED_COUNT];
    _Atomic uint32_t changes; /* a futex, raised after either of those changes */

    _Atomic uint32_t inherited; /* enum inherited */
    /* Moments, each with a GPU's index in its lowest bits: see ledger/standing.h. */
    _Atomic int64_t signals[3];

    /* These three too are written before the file gets its name. */
    uint32_t sms_count;
    uint32_t sms_ppm;
    uint32_t concurrent; /* 1 if its processes must be clients of an MPS server */

    uint32_t role; /* enum tenant_role; written before the file gets its name */

    /* Counts of driver calls, over all of its processes. */
    _Atomic uint64_t failed_launches;
    _Atomic uint64_t saved_calls;

    char job[JOB_ID_BYTES]; /* a scheduler's id, or ""; written before the file gets its name */

    uint8_t reserved[192];
};

/* Indexed by enum memory_kind. A total is the sum of them all, known to this release or not. */
enum {
    RECORD_MEMORY_KINDS = 8,
    RECORD_IMMOVABLE_KINDS = 4 /* of memory that keeps a process from being evicted */
};

struct record_gpu {
    _Atomic uint64_t key; /* a hash of the UUID; 0 while the entry is free */
    _Atomic uint64_t uuid[2];
    _Atomic uint32_t ready;       /* set after `uuid` */
    _Atomic uint32_t is_instance; /* 1 for a MIG instance, whose UUID is written otherwise */
    _Atomic uint64_t card_bytes;
    _Atomic uint64_t peak_bytes;
    _Atomic uint64_t refused_allocations;
    _Atomic uint64_t context_bytes; /* the least that a context was seen to take */

    _Atomic int64_t paid_until_ns; /* see policy/budget.h; all times are CLOCK_MONOTONIC */
    _Atomic uint64_t gpu_ns;
    _Atomic uint64_t throttled_ns;
    _Atomic int64_t throttled_until_ns; /* waits before this are already in `throttled_ns` */

    _Atomic uint64_t kind_peak_bytes[RECORD_MEMORY_KINDS]; /* each reached at its own time */

    /* Turns: see ledger/standing.h. */
    _Atomic uint64_t waited_ns;
    _Atomic int64_t waited_until_ns;
    _Atomic uint64_t held_ns;
    _Atomic int64_t held_until_ns;
    _Atomic uint64_t displaced_ns; /* others ran while it had work on the GPU */
    _Atomic int64_t short_ns;      /* when that last cost it part of its guarantee */
    _Atomic uint64_t virtual_ns;
    _Atomic int64_t floor_ns;
    _Atomic uint64_t charged_ns;

    /* SMs: see ledger/partition.c. */
    _Atomic uint64_t sm_split; /* set once, before the groups */
    _Atomic uint64_t sm_groups;

    _Atomic uint64_t card_limits; /* set once, and 0 until then */
};

/* In `card_limits`, the cap in parts per million lies above the quota in bytes. */
enum {
    CARD_LIMITS_MEMORY_BITS = 44
};
#define CARD_LIMITS_MOST_BYTES ((UINT64_C(1) << CARD_LIMITS_MEMORY_BITS) - 1)

static inline struct card_limits record_card_limits(const struct record_gpu *gpu)
{
    uint64_t word = atomic_load_explicit(&gpu->card_limits, memory_order_relaxed);
    uint64_t cap_ppm = word >> CARD_LIMITS_MEMORY_BITS;
    return (struct card_limits){word & CARD_LIMITS_MOST_BYTES,
                                cap_ppm < WHOLE_PPM ? (uint32_t)cap_ppm : 0};
}

/* In `sm_groups`. A claim counts its moves, so that one which moved away and back has changed. */
#define GROUPS_MOVE (UINT64_C(1) << SPLIT_MOST_GROUPS)
#define GROUPS_MASK (GROUPS_MOVE - 1)
#define GROUPS_MOVES_MASK (7 * GROUPS_MOVE)
#define GROUPS_ARE_SETTLED (UINT64_C(1) << 63)

static inline uint64_t split_to_word(const struct split *split)
{
    return split->card_sms | ((uint64_t)split->group_sms << 16) | ((uint64_t)split->groups << 32);
}

static inline struct split split_of_word(uint64_t word)
{
    return (struct split){(uint16_t)word, (uint16_t)(word >> 16), (uint16_t)(word >> 32)};
}

/* A process, or its use of one GPU. */
struct record_slot {
    /* Odd while the slot is owned. Raised to odd after the other fields are set, and to even by
     * whoever finds the owner dead, which refunds everything here at once. */
    _Atomic uint64_t generation;
    _Atomic int32_t pid;
    _Atomic uint16_t gpu;     /* 1 + an index into `gpus`; 0 in a process's first slot */
    _Atomic uint16_t process; /* the index of that first slot */

    /* Bytes move down this list, and kept ones from used back to reserved. They enter a field
     * before they leave the last, so a reader that must not miss or double them heeds `moves`. */
    _Atomic uint64_t claimed_bytes;  /* being checked against the quota */
    _Atomic uint64_t reserved_bytes; /* granted, and the driver has not answered yet */
    _Atomic uint64_t used_bytes[RECORD_MEMORY_KINDS];
    _Atomic uint64_t pool_in_use_bytes; /* the part of MEMORY_POOLS that is handed out */
    _Atomic uint32_t immovables[RECORD_IMMOVABLE_KINDS]; /* how many it has of each */

    /* The low half of `generation`, from an owner that heeds a change of limits and a pause. A
     * plain flag would stay set for an older release that takes the slot next. It is one more,
     * and so even, from an owner that also heeds a limit on SMs. */
    _Atomic uint32_t heeding_generation;
    /* Odd while some bytes may be both reserved and used. An older release leaves it alone. */
    _Atomic uint32_t moves;
};

struct record {
    struct record_header header;
    struct record_gpu gpus[LEDGER_MOST_GPUS];
    struct record_slot slots[LEDGER_MOST_SLOTS];
    struct timeline timelines[LEDGER_MOST_GPUS];
};

/* Processes write these in turn, and wait for nobody. One that is torn fails its checksum, and the
 * one before it is then the latest. */
struct record_failure {
    uint64_t number; /* its place in the count of failed launches; 0 while unused */
    uint64_t checksum;
    struct failure_text text;
};

enum {
    RECORD_FAILURES = 4
};

/* It follows the record, where `record_bytes` leaves room for it. */
struct record_annex {
    struct record_failure failures[RECORD_FAILURES];
};

#define RECORD_FILE_BYTES (sizeof(struct record) + sizeof(struct record_annex))

static inline bool record_has_annex(const struct record_header *header)
{
    return header->record_bytes >= RECORD_FILE_BYTES;
}

/* What comes before the slots. */
struct record_front {
    struct record_header header;
    struct record_gpu gpus[LEDGER_MOST_GPUS];
};

_Static_assert(sizeof(struct record_front) == offsetof(struct record, slots), "as in a record");
_Static_assert(sizeof(struct record_header) == 512, "the layout is an ABI");
_Static_assert(sizeof(struct record_gpu) == 256, "the layout is an ABI");
_Static_assert(sizeof(struct record_slot) == 128, "the layout is an ABI");
_Static_assert(sizeof(struct record) == 397824, "the layout is an ABI");
_Static_assert(sizeof(struct record_annex) == 8192, "the layout is an ABI");

static inline uint32_t record_slots_used(const struct record *record)
{
    uint32_t used = atomic_load(&record->header.slots_used);
    return used < LEDGER_MOST_SLOTS ? used : LEDGER_MOST_SLOTS;
}

static inline uint64_t slot_used_bytes(const struct record_slot *slot)
{
    uint64_t sum = 0;
    for (size_t kind = 0; kind < RECORD_MEMORY_KINDS; kind++)
        sum += atomic_load(&slot->used_bytes[kind]);
    return sum;
}

/* Whether this release can use a record with this header, in a file of this size. */
bool record_check(const struct record_header *header, int64_t file_bytes, const char *path,
                  struct error *error);

/* Adds to a sum the part of a stretch of time that is after `until`, and returns that part. */
static inline int64_t record_count_once(_Atomic uint64_t *sum, _Atomic int64_t *until,
                                        int64_t from_ns, int64_t to_ns)
{
    int64_t counted_ns = atomic_load(until);
    while (counted_ns < to_ns) {
        if (atomic_compare_exchange_weak(until, &counted_ns, to_ns)) {
            int64_t added_ns = to_ns - max_i64(from_ns, counted_ns);
            atomic_fetch_add(sum, (uint64_t)added_ns);
            return added_ns;
        }
    }
    return 0;
}

/* A share of GPU time, as it is now. */
static inline uint32_t record_share(const struct record_header *header, enum changed_limit which,
                                    uint32_t first_ppm)
{
    uint64_t word = atomic_load(&header->changed[which]);
    return (uint32_t)min_u64(word ? word & ~CHANGED_IS_SET : first_ppm, WHOLE_PPM);
}

/* A state that this release does not know is some kind of pause. */
static inline enum run_state record_run_state(const struct record_header *header)
{
    uint32_t state = atomic_load(&header->run_state);
    return state <= RUN_RESTORING ? (enum run_state)state : RUN_PAUSED;
}

struct limits record_limits(const struct record_header *header);
struct tenant_spec record_spec(const struct record_header *header);

/* The groups, of a split that makes sense. *claiming says that they may still move. */
struct partition record_partition(const struct record_gpu *gpu, bool *claiming);

#endif
