/* The tenants as Prometheus must see them: under labels that stay, with counters that never fall.
 *
 * An account is one name of one user, under one parent, on one GPU, in one pod's container. It
 * outlives its tenant, and the next tenant of that name goes on from its totals. */
#ifndef TRANCHE_REPORT_METRICS_ACCOUNTS_H
#define TRANCHE_REPORT_METRICS_ACCOUNTS_H

#include "report/metrics/pod_map.h"
#include "report/metrics/tenant_metrics.h"

/* How long the counters of an ended tenant stay on the page. */
#define ACCOUNTS_LINGER_NS (300 * SECOND_NS)

enum {
    ACCOUNTS_MOST_ENDED = 500
};

#define TOTAL_ID(name, ...) TOTAL_##name,
enum total {
    TENANT_COUNTERS(TOTAL_ID) TOTAL_COUNT
};

/* How much of one tenant's counters is in the totals. */
struct life {
    uint64_t id;
    bool goes_on; /* it was alive in the latest snapshot */
    uint64_t counted[TOTAL_COUNT];
};

struct account {
    struct label name;
    struct label parent;
    struct label job;
    struct label user; /* as it was first looked up */
    struct label gpu_uuid;
    uint32_t uid;
    struct pod_names pod;
    struct figure gpu_index; /* as NVML last gave it */
    struct instance instance;
    struct exposition labels;

    const struct tenant_row *row; /* in the latest snapshot; NULL for a tenant that has ended */
    int64_t seen_ns;
    size_t life_count; /* more than one when a record lost its name and another took it */
    struct life *lives;
    struct figure totals[TOTAL_COUNT];
};

/* Zero it first. */
struct accounts {
    const struct pod_map *pods; /* the caller's, or NULL */
    size_t count;
    struct account **entries; /* by name, user, parent and GPU */
    int64_t updated_ns;
};

/* The snapshot, a monitor's, must last until the next update. NULL, for one that failed, has no
 * tenants. */
bool accounts_update(struct accounts *accounts, const struct snapshot *snapshot,
                     const struct metric_style *style, int64_t now_ns, struct error *error);

void accounts_free(struct accounts *accounts);

/* A figure of a tenant's use. Until the tenant has attached to a GPU, its accounts hold 0. */
struct figure account_figure(const struct tenant_row *row, struct figure figure);

#endif
