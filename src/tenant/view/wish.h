/* The tenant that this process would join if it started CUDA. */
#ifndef TRANCHE_TENANT_VIEW_WISH_H
#define TRANCHE_TENANT_VIEW_WISH_H

#include "config/site.h"

#include <sys/types.h>

struct wish {
    bool valid; /* else `error` says which variable or file is bad */
    struct error error;
    char name[TENANT_NAME_BYTES]; /* empty when no tenant with a memory quota can be meant */
    struct limits limits;
    bool is_implied; /* no variable asks for it */
    char *state_dir; /* NULL for the default */
    struct site site;

    pid_t pid;
    const struct wish *inherited; /* the parent's, which other threads may still be checking */
};

/* Worked out once in each process, and never freed. NULL when the host is out of memory. */
const struct wish *wish_of_process(void);

#endif
