/* The loader functions that we export, and the real ones behind them.
 *
 * glibc tells who called dlsym or dlopen from the return address, and the answer depends on it. So
 * each export is a trampoline (trampolines.S) that asks a route_* function where to go, and jumps
 * there with the caller's arguments and return address untouched. */
#ifndef TRANCHE_PRELOAD_ROUTE_H
#define TRANCHE_PRELOAD_ROUTE_H

#include <stdbool.h>

#define OWN_SONAME "libtranche.so"

enum loader_call {
    LOADER_DLSYM,
    LOADER_DLVSYM,
    LOADER_DLOPEN,
    LOADER_DLMOPEN,
    LOADER_CALL_COUNT
};

typedef void *(*dlsym_fn)(void *handle, const char *name);
typedef void *(*dlopen_fn)(const char *file, int mode);

/* Which of them `name` is, or LOADER_CALL_COUNT. */
enum loader_call loader_call_named(const char *name);

/* The definition that follows ours: libc's, or another interposer's. */
void *loader_real(enum loader_call call);

/* Our trampoline. */
void *loader_export(enum loader_call call);

void *real_dlsym(void *handle, const char *name);

void *route_dlsym(void *handle, const char *name);
void *route_dlvsym(void *handle, const char *name);
void *route_dlopen(const char *file, int mode);
void *route_dlmopen(void);

/* Where the routes lead when the real function will not do. */
void *intercept_dlsym(void *handle, const char *name);
void *intercept_dlvsym(void *handle, const char *name, const char *version);
void *intercept_dlopen(const char *file, int mode);
void *intercept_dlmopen(long namespace_id, const char *file, int mode);

#endif
