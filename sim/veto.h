/* Lets a preloaded test library fail any call of the simulated CUDA and NVML. */
#ifndef TRANCHE_SIM_VETO_H
#define TRANCHE_SIM_VETO_H

#include <stdbool.h>

/* Whether the call fails. It runs with the driver's lock held, so it must not call the driver. */
__attribute__((weak, visibility("default"))) bool simVeto(const char *symbol);

static inline bool is_vetoed(const char *symbol)
{
    return simVeto && simVeto(symbol);
}

#endif
