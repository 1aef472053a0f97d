/* The memory that dies with a context. */
#ifndef TRANCHE_TENANT_MEMORY_HOME_H
#define TRANCHE_TENANT_MEMORY_HOME_H

#include "tenant/memory/arena.h"

/* Every thread that can be resident starts with this much stack. */
#define FIRST_STACK_BYTES KIB_BYTES

/* Under session.lock. */
struct home {
    CUcontext handle;
    struct device *device;
    struct arena plain;
    struct arena managed;
    uint64_t measured_bytes; /* its part of the device's */
    /* A raised heap limit. The driver takes it at some later launch, too late to refuse, so it is
     * charged from when it is set until it is measured. */
    uint64_t heap_bytes;
    uint64_t stack_bytes; /* each thread has at least this much, and it is charged */
    struct home *next;
};

/* A context and its device. */
struct place {
    CUcontext context;
    struct device *device; /* NULL: there is no such context, which is for the driver to answer */
};

/* Where a context is, or with NULL the current one. It has a home from then on. An error means that
 * the call must be refused. The caller holds no lock. */
CUresult place_of(CUcontext context, struct place *place);

/* We found no place for memory, and yet the driver allocated it. Returns whether it must be given
 * back and refused, as it must under a quota. */
bool place_was_missed(void);

/* These need session.lock. */
struct home *home_find(CUcontext handle);
/* How many the device has, and one of them. */
int home_count_on(const struct device *device, CUcontext *any);
void home_set_heap(struct home *home, uint64_t bytes);

/* Refunds what died with the context. */
void home_end(CUcontext handle);

#endif
