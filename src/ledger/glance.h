/* A look at one of this user's tenants by a process that need not belong to it. It takes no lease,
 * writes nothing, allocates nothing, and reads only the slots that were ever taken. */
#ifndef TRANCHE_LEDGER_GLANCE_H
#define TRANCHE_LEDGER_GLANCE_H

#include "ledger/ledger.h"

struct glance {
    int fd;
    uint32_t slots_used;
    struct tenant_spec spec;
};

/* Finds the tenant that ledger_open would join. Fails with *absent set when it is not alive. */
bool glance_open(struct glance *glance, const char *directory, const char *name, bool *absent,
                 struct error *error);

/* The tenant that a ledger holds. */
bool glance_open_held(struct glance *glance, const struct ledger *ledger, struct error *error);

void glance_close(struct glance *glance);

/* What a tenant's live processes have of one GPU. All zeros if it has never used that GPU. */
struct glimpse {
    uint64_t card_bytes;
    struct card_limits limits;
    uint64_t used_bytes;
    uint64_t reserved_bytes; /* granted, and not yet in use */
};

/* Gets a PID, in the process's own namespace, with what the process uses. */
typedef void (*holder_visitor)(int32_t pid, uint64_t used_bytes, void *data);

/* `visit` may be NULL. */
bool glance_at_gpu(const struct glance *glance, const struct gpu_uuid *uuid,
                   struct glimpse *glimpse, holder_visitor visit, void *data, struct error *error);

#endif
