/* Another library that hooks dlsym, and adds one name of its own. */
#include "steps.h"

#include <dlfcn.h>
#include <string.h>

static const int own_symbol;

VISIBLE void *dlsym(void *handle, const char *name)
{
    if (strcmp(name, "only_from_the_neighbour") == 0)
        return (void *)&own_symbol;
    void *next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return ((void *(*)(void *, const char *))next)(handle, name);
}
