/* Readable kernel names, from a C++ runtime that the program has loaded for itself. */
#include "base/loaded.h"
#include "base/symbol.h"
#include "tenant/diagnosis/finding.h"

#include <string.h>

enum {
    MOST_DOUBLINGS = 14,
    PACK_DOUBLINGS = 6
};

/* A demangler cannot be stopped, and uses the stack of the program's thread. Each reference to an
 * earlier part of a name can double its work, and each pack expansion can multiply it. */
static bool is_tame(const char *name)
{
    int doublings = 0;
    for (const char *at = name; *at; at++) {
        if ((*at == 'S' || *at == 'T') &&
            at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_')
            doublings++;
        else if ((*at == 'D' || *at == 's') && at[1] == 'p')
            doublings += PACK_DOUBLINGS;
    }
    return doublings <= MOST_DOUBLINGS;
}

struct job {
    const char *name;
    char *text;
};

/* It is called while the loader's list is locked, so its library cannot be unloaded meanwhile. */
static bool demangle_with(const struct loaded *object, void *data)
{
    struct job *job = data;
    char *(*demangle)(const char *, char *, size_t *, int *) =
        object_function(object->map, "__cxa_demangle");
    if (demangle)
        job->text = demangle(job->name, NULL, NULL, &(int){0});
    return demangle != NULL;
}

char *finding_demangle(const char *name)
{
    struct job job = {name, NULL};
    if (symbol_is_mangled(name) && strlen(name) <= SYMBOL_SHOWN_BYTES && is_tame(name))
        loaded_each(demangle_with, &job);
    return job.text;
}
