/* What the parts of the interposer share. */
#ifndef TRANCHE_PRELOAD_PRELOAD_H
#define TRANCHE_PRELOAD_PRELOAD_H

#include "driver/driver.h"
#include "driver/nvml_real.h"

#define EXPORT __attribute__((visibility("default")))

/* Our wrapper for a hook. */
void *wrapper_address(enum hook_id id);
void *nvml_wrapper_address(enum nvml_hook_id id);

/* Each binds its library if the program has loaded it, never loads it, and says if it is bound. */
bool bind_loaded_driver(void);
bool bind_loaded_nvml(void);

/* The two forms of cuGetProcAddress. */
CUresult proc_address_v1(cuGetProcAddress_fn real, const char *name, void **address, int version,
                         cuuint64_t flags);
CUresult proc_address_v2(cuGetProcAddress_v2_fn real, const char *name, void **address, int version,
                         cuuint64_t flags, CUdriverProcAddressQueryResult *status);

#endif
