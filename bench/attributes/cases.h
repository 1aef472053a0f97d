/* Programs that set a kernel's dynamic shared memory before each launch. Each prints JSON. */
#ifndef TRANCHE_BENCH_ATTRIBUTES_CASES_H
#define TRANCHE_BENCH_ATTRIBUTES_CASES_H

#include "client.h"

#include <stdbool.h>

typedef struct {
    bool by_kernel; /* through a kernel's handle, as the CUDA runtime does */
    int bytes[2];   /* set in turn; zeros for no set at all */
} Habit;

void case_stall(const Client *client, const Habit *habit);
void case_overlap(const Client *client, const Habit *habit);
void case_cache(const Client *client, const Habit *habit);

#endif
