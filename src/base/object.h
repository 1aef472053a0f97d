/* Reads the dynamic sections of the objects that the loader has mapped. Nothing here calls libc or
 * is instrumented, because the first dlsym may come from inside malloc or a sanitizer's start-up.
 */
#ifndef TRANCHE_BASE_OBJECT_H
#define TRANCHE_BASE_OBJECT_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

static inline void *pointer_to(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF keeps addresses as integers
}

/* strcmp(a, b) == 0, without libc. */
bool same_text(const char *a, const char *b);

/* The number in a dynamic entry, or 0. */
uint64_t object_number(const struct link_map *object, int64_t tag);

/* What a dynamic entry points to, or NULL. */
const void *object_pointer(const struct link_map *object, int64_t tag);

bool object_has_soname(const struct link_map *object, const char *soname);

/* The default version of a function that the object itself defines, or NULL. */
void *object_function(const struct link_map *object, const char *name);

/* Visits the name of each function that the object defines. */
void object_each_export(const struct link_map *object, void (*visit)(const char *name, void *data),
                        void *data);

#endif
