/* Calls a loader function in the name of the object that called us.
 *
 * RTLD_DEFAULT, RTLD_NEXT, RUNPATH and $ORIGIN all depend on the object that holds the return
 * address. To see such a call's result, we make it return through a ret instruction inside the
 * caller's object. The loader then applies its own rules, and we need no copy of them. */
#ifndef TRANCHE_PRELOAD_CALLER_H
#define TRANCHE_PRELOAD_CALLER_H

#include <stdbool.h>
#include <stdint.h>

/* `caller` is a return address. A function that takes fewer than three arguments ignores the rest.
 */
void *call_as(const void *caller, void *function, uintptr_t a, uintptr_t b, uintptr_t c);

/* Whether the caller is in libcuda or NVML. Their own lookups must find the real functions, or a
 * wrapper would end up calling itself. */
bool caller_is_driver(const void *caller);

#endif
