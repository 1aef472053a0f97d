/* Lets a test see driver calls as a profiler does. */
#ifndef TRANCHE_SIM_CUDA_OBSERVER_H
#define TRANCHE_SIM_CUDA_OBSERVER_H

#include <stdbool.h>

/* Runs on the calling thread, before and after each call, with no lock of the driver's held. So it
 * may block, or call the driver. */
typedef void observer_fn(const char *symbol, bool returning);

void simObserveCalls(observer_fn *function);

#endif
