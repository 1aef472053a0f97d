/* What the simulated libcuda.so.1 exports beyond the driver's functions, for tests. */
#ifndef TRANCHE_SIM_EXTENSION_H
#define TRANCHE_SIM_EXTENSION_H

#include <stdint.h>

/* The calling process's true GPU time so far on a CUDA device. Returns a CUresult. */
int simBusyNanoseconds(int device, uint64_t *ns);

/* The device memory that the calling process holds on a CUDA device, with or without a context.
 * Both of these return UINT64_MAX before cuInit or for a bad ordinal. */
uint64_t simHeldBytes(int device);

/* The most that all processes together have ever held there. */
uint64_t simPeakBytes(int device);

/* How often the process has used a destroyed handle, or the driver from a host function. */
uint64_t simMisuseCount(void);

#endif
