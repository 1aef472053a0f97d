/* What the simulated libcuda.so.1 exports beyond the driver's functions, for tests. */
#ifndef TRANCHE_SIM_EXTENSION_H
#define TRANCHE_SIM_EXTENSION_H

#include <stdint.h>

/* The calling process's true GPU time so far on a CUDA device. Returns a CUresult. */
int simBusyNanoseconds(int device, uint64_t *ns);

/* How often the process has used a destroyed handle, or the driver from a host function. */
uint64_t simMisuseCount(void);

#endif
