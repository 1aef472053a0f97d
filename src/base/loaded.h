/* Questions about the loaded objects that need the loader's list to stand still. */
#ifndef TRANCHE_BASE_LOADED_H
#define TRANCHE_BASE_LOADED_H

#include "base/object.h"

#include <stddef.h>

/* Valid for as long as the object stays loaded. */
struct loaded {
    const struct link_map *map;
    const Elf64_Phdr *segments;
    size_t segment_count;
};

/* Calls `visit` on each object in load order until it returns true, and says whether it did. The
 * list is locked meanwhile, so `visit` must not call dlopen or dlsym. */
bool loaded_each(bool (*visit)(const struct loaded *object, void *data), void *data);

bool loaded_holds(const struct loaded *object, const void *address);

/* The object whose segments hold `address`. */
bool loaded_at(const void *address, struct loaded *object);

/* How many objects have ever been loaded. */
unsigned long long loaded_total(void);

#endif
