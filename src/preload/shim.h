/* A library preloaded after ours that stands in for the driver, as Nsight Compute's does.
 *
 * Its dlopen answers for the driver with a handle on itself, and it finds itself by the address of
 * dlopen, which is ours. So a handle on this library means the shim. It reaches the driver by ways
 * that we do not see, so its hooked functions count as the driver's own. */
#ifndef TRANCHE_PRELOAD_SHIM_H
#define TRANCHE_PRELOAD_SHIM_H

#include <link.h>
#include <stdbool.h>

/* Whether the object defines both dlopen and the driver's functions. */
bool shim_is(const struct link_map *object);

/* Calls neither libc nor a sanitizer. */
bool shim_is_meant(const void *handle);

/* The handle that was meant, which is mostly the same one. */
void *shim_mend(void *handle);

/* A new reference to an object that is loaded already, or NULL. No shim answers for it. */
void *reopen(const char *path);

#endif
