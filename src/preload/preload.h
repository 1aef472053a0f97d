/* What the parts of the interposer share. */
#ifndef TRANCHE_PRELOAD_PRELOAD_H
#define TRANCHE_PRELOAD_PRELOAD_H

#include "driver/driver.h"

#define EXPORT __attribute__((visibility("default")))

/* Our wrapper for a hook. */
void *wrapper_address(enum hook_id id);

/* Binds the driver if the program has loaded it, and never loads it. Returns driver_is_bound(). */
bool bind_loaded_driver(void);

/* The two forms of cuGetProcAddress. */
CUresult proc_address_v1(cuGetProcAddress_fn real, const char *name, void **address, int version,
                         cuuint64_t flags);
CUresult proc_address_v2(cuGetProcAddress_v2_fn real, const char *name, void **address, int version,
                         cuuint64_t flags, CUdriverProcAddressQueryResult *status);

#endif
