/* Numbers as an explanation writes them. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_WORDS_H
#define TRANCHE_TENANT_DIAGNOSIS_WORDS_H

#include "base/format.h"
#include "policy/shape.h"

/* "65,536" */
struct short_text words_number(uint64_t number);

/* "64 x 2 x 1" */
struct short_text words_sides(const uint32_t sides[SHAPE_AXES]);

static inline char words_axis(int axis)
{
    return "xyz"[axis];
}

#endif
