/* What a loaded object takes from others, read from its relocations. */
#ifndef TRANCHE_PRELOAD_IMPORTS_H
#define TRANCHE_PRELOAD_IMPORTS_H

#include "base/object.h"

/* A place that the loader fills with the address of a function from another object. */
struct import {
    const char *name;
    void **slot;
    bool is_call; /* used only by calls, and perhaps not bound yet */
};

typedef bool (*import_filter)(const char *name);
typedef bool (*import_visitor)(const struct import *import, void *data);

/* Visits the imports of the names that are `wanted`. Returns whether any visit returned true. */
bool imports_each(const struct link_map *map, import_filter wanted, import_visitor visit,
                  void *data);

#endif
