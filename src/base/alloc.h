#ifndef TRANCHE_BASE_ALLOC_H
#define TRANCHE_BASE_ALLOC_H

#include <errno.h>
#include <stdlib.h>

/* calloc that leaves errno alone, as code inside another program must. */
static inline void *alloc_zeroed(size_t count, size_t bytes)
{
    int saved_errno = errno;
    void *memory = calloc(count, bytes);
    errno = saved_errno;
    return memory;
}

#endif
