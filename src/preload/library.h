/* The driver's two libraries, as the routes see them: a SONAME and a table of hooks. */
#ifndef TRANCHE_PRELOAD_LIBRARY_H
#define TRANCHE_PRELOAD_LIBRARY_H

#include "driver/driver.h"

#include <link.h>
#include <stddef.h>

enum {
    LIBRARY_CUDA,
    LIBRARY_NVML,
    LIBRARY_COUNT
};

enum {
    LIBRARY_MOST_HOOKS = HOOK_COUNT
};

struct library {
    const char *soname;
    const char *prefix; /* of every hooked name */
    size_t hook_count;
    size_t (*row_of)(const char *symbol); /* `hook_count` if it has none */

    /* For a row of its table. `real` is the bound copy's export, or NULL. */
    const char *(*symbol)(size_t row);
    void *(*wrapper)(size_t row);
    void *(*real)(size_t row);

    bool (*is_bound)(void);
    void (*bind)(void *handle, void *(*lookup)(void *handle, const char *name));

    /* The toolkit's link-time stub has the same SONAME, and fails every call. */
    bool (*is_stub)(const struct link_map *object);

    /* What the program gets for `real`, a hooked function in a copy other than the bound one. */
    void *(*of_second_copy)(void *real);
};

extern const struct library libraries[LIBRARY_COUNT];

struct hook {
    const struct library *library; /* NULL for a name that is not hooked */
    size_t row;
};

struct hook hook_named(const char *symbol);

/* The library that a loaded object is a copy of, or NULL. */
const struct library *library_of(const struct link_map *object);

#endif
