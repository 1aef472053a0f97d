/* The steps of attribute_script. Each takes numbers, most of which name slots for handles. */
#ifndef TRANCHE_TESTS_ATTRIBUTES_STEPS_H
#define TRANCHE_TESTS_ATTRIBUTES_STEPS_H

#include "client.h"

#include <stddef.h>

enum {
    STEP_NUMBERS = 4
};

struct step {
    const char *name;
    CUresult (*run)(const int *numbers, long *value);
};

extern const struct step steps[];
extern const size_t step_count;

void steps_begin(void);

#endif
