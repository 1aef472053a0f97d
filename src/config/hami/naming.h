#ifndef TRANCHE_CONFIG_HAMI_NAMING_H
#define TRANCHE_CONFIG_HAMI_NAMING_H

#include "config/hami/settings.h"

/* POD_CONTAINER_HASH, or HOST_HASH where the container's name is not known. It is the same in all
 * processes of a container, and the hash tells containers apart. Returns false if only the mount
 * namespace was there to go by. */
bool naming_of_container(const struct settings *settings, char name[TENANT_NAME_BYTES]);

#endif
