#include "model.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic uint64_t refusals;
static _Thread_local bool refused;

void give_up(const char *call, CUresult result)
{
    fprintf(stderr, "model: %s gave %d\n", call, result);
    _exit(1);
}

/* The simulator fails at most one call of a process, so no second error is excused. */
bool was_injected(const char *call, CUresult result)
{
    static atomic_flag seen = ATOMIC_FLAG_INIT;
    if (result == CUDA_SUCCESS)
        return false;
    bool plausible = result == CUDA_ERROR_UNKNOWN || result == CUDA_ERROR_OUT_OF_MEMORY;
    if (!plausible || !getenv("TRANCHE_SIM_FAIL") || atomic_flag_test_and_set(&seen))
        give_up(call, result);
    return true;
}

bool was_granted(const char *call, CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return !was_injected(call, result);
    refusals++;
    refused = true;
    return false;
}

bool was_refused(void)
{
    bool was = refused;
    refused = false;
    return was;
}

uint64_t refusal_count(void)
{
    return refusals;
}
