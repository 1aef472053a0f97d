/* What `tranche cdi` was asked to do, and where. */
#ifndef TRANCHE_CLI_CDI_REQUEST_H
#define TRANCHE_CLI_CDI_REQUEST_H

#include "base/error.h"
#include "base/limits.h"

#include <limits.h>

enum cdi_action {
    CDI_DEFINE,
    CDI_ARGUMENTS,
    CDI_REMOVE,
    CDI_LIST,
    CDI_REFRESH,
    CDI_HELP
};

struct cdi_request {
    enum cdi_action action;
    const char *name;
    struct limits limits;
    const char *gpu_list;     /* or NULL */
    char spec_path[PATH_MAX]; /* empty for standard output */
    char directory[PATH_MAX]; /* for the staged files; both are absolute */
};

bool cdi_request_read(struct cdi_request *request, int argc, char **argv, struct error *error);

#endif
