#include "driver/bare.h"

#include <dlfcn.h>

/* Inside a tenant, dlsym is the preloaded library's and answers with its wrappers. Every copy of
 * the library exports it without a version, so asking for glibc's version passes over them all. */
void *bare_symbol(void *library, const char *name)
{
    void *(*lookup)(void *, const char *) = dlvsym(RTLD_DEFAULT, "dlsym", "GLIBC_2.2.5");
    return (lookup ? lookup : dlsym)(library, name);
}
