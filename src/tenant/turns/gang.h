/* Keeping a tenant's GPUs in step. A collective spins until its peers on the other GPUs are
 * launched, and that time is billed. So the GPUs begin their turns together, and one that stopped
 * short of the others catches up. */
#ifndef TRANCHE_TENANT_TURNS_GANG_H
#define TRANCHE_TENANT_TURNS_GANG_H

#include "tenant/device.h"

/* How long a held thread may sleep, if `alone_ns` is how long it would on one GPU. */
int64_t gang_look_every_ns(const struct device *device, int64_t alone_ns);

/* The cap has let this process go on. */
void gang_note_resumed(struct device *device, int64_t now_ns);

/* Whether another GPU has just gone on, and the turn in this one's purse now begins with it. */
bool gang_resumes(struct device *device, int64_t now_ns);

/* Whether one launch should go ahead, because another GPU may be spinning for it. */
bool gang_needs_launch(struct device *device, bool held_by_cap);

#endif
