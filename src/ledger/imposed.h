/* The records that an administrator's files bring about.
 *
 * A share is a tenant like any other, and the parent of all that is started inside it.
 *
 * A ceiling is a record to which all of one user's CUDA processes charge their use as well. It is
 * nobody's parent, and its file has a suffix of its own. So no name reaches it, admission promises
 * it nothing, and no release lists it as a tenant or counts its use twice. */
#ifndef TRANCHE_LEDGER_IMPOSED_H
#define TRANCHE_LEDGER_IMPOSED_H

#include "ledger/census.h"

/* Joins the share's tenant, or makes it. */
bool imposed_open_share(struct ledger *ledger, const char *directory,
                        const char name[TENANT_NAME_BYTES], const char job[JOB_ID_BYTES],
                        const struct limits *limits, struct error *error);

/* Joins this user's ceiling, or makes it, and gives it these limits, less any on SMs. */
bool imposed_open_ceiling(struct ledger *ledger, const char *directory, const struct limits *limits,
                          struct error *error);

/* Frees the processes that still run under a ceiling which this user no longer has. */
void imposed_lift_ceiling(const char *directory);

/* What one user's tenants are promised on a card. Evicted ones count, since they may come back. */
struct promises {
    uint64_t bytes;
    uint64_t guarantee_ppm;
};

struct promises imposed_promises(const struct census *census, uint32_t uid,
                                 const struct gpu_uuid *uuid, uint64_t card_bytes);

#endif
