/* GPUs and tenants at one moment: collected once, then rendered in any form. */
#ifndef TRANCHE_REPORT_SNAPSHOT_H
#define TRANCHE_REPORT_SNAPSHOT_H

#include "driver/sensors.h"
#include "ledger/ledger.h"
#include "report/label.h"

/* Unknown is not zero. */
struct figure {
    bool known;
    uint64_t value;
};

static inline struct figure known_if(bool known, uint64_t value)
{
    return (struct figure){known, known ? value : 0};
}

static inline struct figure unless_zero(uint64_t value)
{
    return known_if(value != 0, value);
}

/* In all the rows, text that is unknown or unset is empty. */

/* A process that uses a GPU and belongs to no tenant. */
struct process_row {
    uint32_t pid;
    struct figure uid;
    struct label user;
    struct label command;
    struct figure used_bytes;
    bool is_mps_server; /* it runs only its clients' kernels */
};

/* A card, or a MIG instance, which follows its card and has the same index. */
struct gpu_row {
    unsigned index;
    enum mig_mode mig;
    bool has_instances;
    struct instance instance;
    struct label uuid;
    struct label name;
    struct figure total_bytes;
    struct figure used_bytes;
    struct figure usable_bytes;
    struct figure promised_bytes;
    struct figure outside_bytes; /* used by unmanaged processes and tenants with no quota */
    struct figure left_bytes;    /* to promise */
    struct figure excess_bytes;  /* of the promises over the card */
    struct figure taken_bytes;   /* the part of `outside_bytes` that was promised */
    struct figure guaranteed_ppm;
    struct split split; /* with no groups unless a tenant has some */
    struct figure free_sms;
    const char *why_unmanaged_unknown; /* NULL when they are known */
    size_t unmanaged_count;
    struct process_row *unmanaged; /* by PID */
    struct card_sensors sensors;   /* from snapshot_of_cards */
};

/* A run that waits for room, in the queue of one GPU. */
struct waiter_row {
    struct label name;
    struct label user;
    uint32_t uid;
    int32_t pid;
    unsigned gpu_place; /* in the snapshot's GPUs */
    bool any_gpu;       /* one of the GPUs that it waits for will do */
    struct figure limit_bytes;
    struct figure memory_ppm;
    struct figure guarantee_ppm;
    struct figure asked_sms;
    struct figure asked_sms_ppm;
    struct figure waited_ns;
};

/* One tenant on one GPU, or on none. */
struct tenant_row {
    struct label name;
    struct label parent;
    struct label job; /* a scheduler's id for it */
    struct label user;
    uint32_t uid;
    uint64_t life; /* tells it from an earlier or later tenant of the same name */
    bool attached;
    enum run_state state;
    struct label gpu_uuid;
    struct figure gpu_index;
    struct instance instance; /* known with the index */
    struct figure limit_bytes;
    struct figure memory_ppm;
    struct figure compute_ppm;
    struct figure guarantee_ppm;
    enum priority priority;
    bool concurrent;
    struct figure asked_sms;
    struct figure asked_sms_ppm;
    bool inherits_sms;
    struct partition partition;
    bool claiming;          /* its groups may still move */
    int32_t unconfined_pid; /* a process that ignores its limit on SMs, or 0 */
    struct figure sms;      /* granted; unknown while a process ignores that */
    uint64_t shared_groups; /* another tenant's too */
    struct figure shared_sms;
    struct figure used_bytes;
    struct figure evicted_bytes;
    struct figure kind_bytes[MEMORY_KIND_COUNT];
    struct figure pool_in_use_bytes;
    struct figure peak_bytes;
    struct figure kind_peak_bytes[MEMORY_KIND_COUNT];
    struct figure refused_allocations;
    struct figure gpu_ns;
    struct figure throttled_ns;
    struct figure waited_ns;     /* for turns */
    struct figure displaced_ns;  /* lost to others' time slices */
    struct figure is_short;      /* 1 while those cost it part of its guarantee */
    struct figure gpu_ppm;       /* from a monitor: its share of the time since the last snapshot */
    struct figure throttled_ppm; /* the same */
    /* These three are of the whole tenant, and the same in each of its rows. */
    struct figure saved_calls;
    struct figure failed_launches;
    struct failure_text last_failure; /* as recorded, so not safe to show: see report/failures.h */
    bool is_first;                    /* of those rows: that of the first GPU that it used */
    size_t pid_count;
    struct member *members; /* by ascending PID */
};

struct snapshot {
    size_t gpu_count;
    struct gpu_row gpus[NVML_MOST_CARDS];
    size_t tenant_count;
    struct tenant_row *tenants; /* by name, user and GPU */
    size_t ceiling_count;
    struct tenant_row *ceilings; /* each the sum of one user's tenants; by user and GPU */
    size_t waiter_count;
    struct waiter_row *waiters; /* by GPU, then earliest first */
    bool lacks_a_tenant;        /* whose record cannot be read */
    bool out_of_memory;
    int64_t taken_ns;         /* on the monotonic clock */
    struct error why_no_gpus; /* empty while NVML answers */

    /* From a monitor. */
    size_t ended_count;
    struct tenant_row *ended;    /* of the last snapshot's tenants, with their final counters */
    struct error tenant_trouble; /* a record that cannot be read, or a process that heeds nothing */
};

/* The share of the time that the card was busy: the mean since the last snapshot where the card has
 * GPM, and otherwise NVML's utilization. */
struct sensor_value gpu_busy_percent(const struct gpu_row *gpu);

/* NULL if the snapshot lacks the tenant's GPU. */
const struct gpu_row *snapshot_gpu_of(const struct snapshot *snapshot,
                                      const struct tenant_row *row);

/* Whether it has a quota, a cap, a guarantee, a priority or a limit on SMs. */
bool tenant_has_limits(const struct tenant_row *row);

/* "in force", "not in force", "none set" or "never attached" */
const char *tenant_limits_state(const struct tenant_row *row);

/* Each fills a snapshot that the caller frees with snapshot_free, also after a failure. */

/* Every GPU and every user's tenants. A missing driver or a record that cannot be read gets a line
 * on stderr. */
bool snapshot_of_machine(struct snapshot *snapshot, const char *directory, struct error *error);

/* Every GPU with its sensors, read into `report`, and no tenants. It prints nothing. If the
 * directory is empty text or cannot be read, the promises and processes are left unknown. After any
 * other failure there are no GPUs, and `why_no_gpus` says why. */
void snapshot_of_cards(struct snapshot *snapshot, const char *directory, struct sensors *sensors,
                       struct sensor_report *report);

/* One tenant. The GPUs' promises and processes are left unknown. */
bool snapshot_of_tenant(struct snapshot *snapshot, const struct card_list *cards,
                        const struct ledger *ledger, struct error *error);

void snapshot_free(struct snapshot *snapshot);

#endif
