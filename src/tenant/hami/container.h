/* This process's container, where HAMi-core's variables give it a share. */
#ifndef TRANCHE_TENANT_HAMI_CONTAINER_H
#define TRANCHE_TENANT_HAMI_CONTAINER_H

#include "config/site.h"
#include "tenant/device.h"

/* Under session.lock, before the session has joined. `state_dir` is as for site_state_dir. */
void container_adopt(const struct site *site, const char *state_dir);

/* For a process with no limit. A login by su or ssh has HAMi's preload, but not its variables. */
void container_warn_of_lost_variables(void);

/* All zeros outside such a container. */
const struct hami *container_share(void);

/* The level of the container's tenant, which is the share. */
int container_level(void);

/* Finds which variables go with each visible GPU. It may load NVML, so call it once the driver has
 * started, and with no lock held. */
void container_find_cards(void);

/* Enters the GPU's own limits in the records of the container and of the tenants inside it. */
void container_limit_card(const struct device *device);

/* The GPU's own quota, or 0. It need not have been opened. */
uint64_t container_card_quota_bytes(CUdevice ordinal);

#endif
