/* Shared state: one record for each tenant, in the state directory.
 *
 * A tenant lives while any process holds its lease, a lock that the kernel drops when the last
 * holder ends. No function here waits without limit for another process. */
#ifndef TRANCHE_LEDGER_LEDGER_H
#define TRANCHE_LEDGER_LEDGER_H

#include "base/card_limits.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/split.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    LEDGER_MOST_GPUS = 16,    /* that one tenant uses */
    LEDGER_MOST_SLOTS = 1024, /* a process takes one, and one more for each GPU that it uses */
    LEDGER_MOST_NESTED = 4,   /* tenants that a user starts inside each other */
    LEDGER_MOST_LEVELS = LEDGER_MOST_NESTED + 2 /* with a share and a ceiling around them */
};

/* See ledger/imposed.h. The values are stored in records. */
enum tenant_role {
    ROLE_ORDINARY = 0,
    ROLE_SHARE = 1,
    ROLE_CEILING = 2
};

/* No tenant can have it. */
#define CEILING_NAME "/ceiling"

struct gpu_uuid {
    unsigned char bytes[16];
};

static inline bool gpu_uuid_equal(const struct gpu_uuid *a, const struct gpu_uuid *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

static inline bool limits_have_quota(const struct limits *limits)
{
    return limits->memory_bytes || limits->memory_ppm;
}

struct record;
struct record_annex;

/* One process's hold on one tenant. */
struct ledger {
    struct record *record;
    struct record_annex *annex; /* NULL in the record of an older release */
    int lease_fd;               /* inherited by children, and kept across exec */
    bool created;               /* by this ledger_open */
    uint64_t device, inode;
    char path[PATH_MAX];
};

/* The values are stored in records. In all but the first, the tenant launches nothing. */
enum run_state {
    RUN_RUNNING = 0,
    RUN_PAUSED = 1,
    RUN_EVICTING = 2, /* some of its memory may be off the GPU, and all is still promised */
    RUN_EVICTED = 3,  /* all of it is off, and it is promised nothing */
    RUN_RESTORING = 4 /* promised again, and some may still be off */
};

/* The limits in which a nested tenant follows its parent. The values are stored in records. */
enum inherited {
    INHERITED_MEMORY = 1,
    INHERITED_COMPUTE = 2,
    INHERITED_GUARANTEE = 4,
    INHERITED_PRIORITY = 8,
    INHERITED_SMS = 16
};

struct tenant_spec {
    char name[TENANT_NAME_BYTES];
    char parent[TENANT_NAME_BYTES]; /* the tenant that it is nested in and counts against, or "" */
    enum tenant_role role;
    struct limits limits;
    uint32_t inherited; /* enum inherited: the limits that it was not given, set or not */
    bool concurrent;    /* it runs under MPS, at the same moment as its owner's others that do */
    char job[JOB_ID_BYTES]; /* a scheduler's id for it, or ""; a nested one gets its parent's */
    /* No removed record is searched for, which is slow. For a name that we have just made up. */
    bool by_file_only;

    /* Filled in from a record, and unused in making one. */
    struct limits first_limits; /* those it started with, which its variables still say */
    enum run_state run_state;
    uint32_t changes;  /* moves on after every change of limits or state */
    bool controllable; /* its processes heed a change of limits and a pause */
};

enum ledger_mode {
    LEDGER_JOIN,          /* fails with *absent set when no such tenant is alive */
    LEDGER_JOIN_OR_CREATE /* the spec's parent and limits are used only when it creates */
};

/* The state directory: `chosen` unless NULL, else /run/tranche if it exists, else
 * /dev/shm/tranche. Where neither exists, that of a HAMi node's containers if there is one. */
const char *ledger_directory(const char *chosen);

/* Takes the lease on this user's tenant of that name, and maps its record, also one that has been
 * removed. A missing directory is made. `absent` may be NULL. */
bool ledger_open(struct ledger *ledger, const char *directory, const struct tenant_spec *spec,
                 enum ledger_mode mode, bool *absent, struct error *error);

/* Steps through this user's tenants whose leases the process inherited. *position starts at 0. */
bool ledger_next_inherited(int *position, struct tenant_spec *spec);

/* Gives the lease up, and removes the record if that ended the tenant. Does nothing to a ledger
 * that is zeroed, closed or failed to open. */
void ledger_close(struct ledger *ledger);

/* Warns if the record has lost its name; once in a process. */
void ledger_warn_if_removed(const struct ledger *ledger);

/* The name, parent and limits on record. */
struct tenant_spec ledger_spec(const struct ledger *ledger);

/* Enters a GPU in the record if it is not there, and returns its index there; -1 when the record is
 * full. `card_bytes` is the total that CUDA reports for the bare card; an estimate of it never
 * replaces an exact figure. */
int ledger_add_gpu(struct ledger *ledger, const struct gpu_uuid *uuid, uint64_t card_bytes,
                   bool exact);

/* Says that the GPU of that index is a MIG instance. */
void ledger_mark_instance(struct ledger *ledger, int gpu);

/* Gives the GPU of that index limits of its own, unless it has some. Returns those that it has. */
struct card_limits ledger_limit_gpu(struct ledger *ledger, int gpu, struct card_limits limits);

/* Those of a GPU; none if it is not in the record. */
struct card_limits ledger_gpu_limits(const struct ledger *ledger, const struct gpu_uuid *uuid);

/* What holds a tenant's memory. The values are stored in records. */
enum memory_kind {
    MEMORY_ALLOCATIONS = 0, /* plain, pitched, managed, arrays and virtual memory management */
    MEMORY_CONTEXTS = 1,    /* with code, stacks, heaps and whatever else the driver keeps */
    MEMORY_POOLS = 2,       /* what they reserve */
    MEMORY_GRAPHS = 3,
    MEMORY_KIND_COUNT
};

/* What a tenant has used of one GPU, by its live processes (memory) and all time (the rest). */
struct usage {
    struct gpu_uuid uuid;
    bool is_instance;
    uint64_t card_bytes;  /* 0 when unknown */
    struct limits limits; /* the tenant's, as they hold on this GPU */
    uint64_t memory_bytes;
    uint64_t kind_bytes[MEMORY_KIND_COUNT]; /* the parts of memory_bytes */
    uint64_t pool_in_use_bytes;             /* at most kind_bytes[MEMORY_POOLS] */
    uint64_t peak_bytes;
    uint64_t kind_peak_bytes[MEMORY_KIND_COUNT];
    uint64_t refused_allocations;
    uint64_t gpu_ns;
    uint64_t throttled_ns;
    uint64_t waited_ns;    /* for turns */
    uint64_t displaced_ns; /* others ran while it had work on the GPU */
    int64_t short_ns;      /* when that last cost it part of its guarantee; 0 for never */
    struct partition partition;
    bool claiming; /* its groups may still move */
};

struct member {
    int32_t pid;   /* in our PID namespace if `located`, else in the process's own */
    bool located;  /* by its beacon, which a process in the host's namespace does not light */
    uint32_t gpus; /* bit i: it uses gpus[i] */
};

/* Why a launch failed. A line shows the kernel's name, a space and the reason. */
struct failure_text {
    char kernel[1280]; /* as the driver has it, cut to fit */
    char reason[752];
};

/* A checked copy of a record. */
struct tenant_view {
    struct tenant_spec spec;
    uint32_t uid;
    int fd; /* on the record, until the visit ends; see ledger_view_kept */
    uint64_t inode;
    bool attached;          /* some process has reached CUDA through the library */
    int32_t heedless_pid;   /* a member that heeds no change of limits and no pause, or 0 */
    int32_t unconfined_pid; /* one that heeds no limit on SMs, or 0 */
    bool counts_calls;      /* the release that made the record keeps the next three */
    uint64_t saved_calls;
    uint64_t failed_launches;
    struct failure_text last_failure;
    size_t gpu_count;
    struct usage gpus[LEDGER_MOST_GPUS];
    size_t member_count;
    struct member members[LEDGER_MOST_SLOTS]; /* live CUDA processes */
};

bool ledger_view(const struct ledger *ledger, struct tenant_view *view, struct error *error);

/* Reads a record through a duplicate of a visit's `fd`. That keeps no tenant alive, and still has
 * the final counters after the tenant has ended. */
bool ledger_view_kept(int fd, struct tenant_view *view, bool *alive, struct error *error);

/* Gets either a live tenant, or the reason why a live record cannot be read; the other is NULL. */
typedef void (*ledger_visitor)(const struct tenant_view *view, const struct error *unreadable,
                               void *data);

/* Visits every user's live tenants, in no order, and removes this user's ended ones. A missing
 * directory holds no tenants. */
bool ledger_visit(const char *directory, ledger_visitor visit, void *data, struct error *error);

/* The same in half the system calls: the views have no members, and no counts of calls. */
bool ledger_visit_accounts(const char *directory, ledger_visitor visit, void *data,
                           struct error *error);

/* As ledger_visit for those whose records have been removed, as far as we may look into their
 * processes. It searches all of /proc, and with `warns` names each such record on stderr. */
void ledger_visit_removed(const char *directory, bool warns, ledger_visitor visit, void *data);

/* The same as ledger_visit for their ceilings. */
bool ledger_visit_ceilings(const char *directory, ledger_visitor visit, void *data,
                           struct error *error);

#endif
