/* A kernel whose launch failed, and what the driver says of it and of its card. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_SUSPECT_H
#define TRANCHE_TENANT_DIAGNOSIS_SUSPECT_H

#include "tenant/attempt.h"
#include "tenant/capture.h"

struct suspect {
    struct shape shape;
    bool knows_block;
    void *const *extra;
    CUfunction function; /* also where the program gave a kernel */
    CUcontext context;   /* that it would run in */
    struct green *green; /* that confines it, or NULL */
    CUdevice ordinal;
    struct card_bounds card;
    struct kernel_bounds bounds;
    struct visit visit;
};

/* Makes its context current until suspect_close. False if the driver does not tell its bounds. */
bool suspect_open(struct suspect *suspect, const struct attempt *attempt);
void suspect_close(struct suspect *suspect);

/* 0 if the driver does not know it. */
uint32_t suspect_card_value(CUdevice ordinal, CUdevice_attribute which);

#endif
