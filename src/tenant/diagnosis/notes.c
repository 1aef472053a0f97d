#include "tenant/diagnosis/notes.h"

#include "base/loaded.h"
#include "base/map.h"
#include "tenant/memory/code.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_NOTES = 1 << 17
};

struct legacy {
    struct shape shape;
    unsigned epoch; /* after an unload the handle may be another function's */
};

struct origin {
    const void *image; /* which the program has promised to keep; else `path`, or none */
    bool is_read;      /* into `targets` */
    struct targets targets;
    char path[];
};

/* Each maps a handle to memory of its own. No driver call is made under the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map names, legacies, origins;

/* Of `bytes` zeros, in place of any earlier one. NULL when there is no room. */
static void *new_note(struct map *map, const void *handle, size_t bytes)
{
    struct map_entry earlier = {0};
    if (!handle)
        return NULL;
    int saved_errno = errno;
    map_take(map, (uintptr_t)handle, &earlier);
    free(earlier.pointer);
    void *note = bytes && map->count < MOST_NOTES ? calloc(1, bytes) : NULL;
    if (note && !map_put(map, (struct map_entry){.key = (uintptr_t)handle, .pointer = note})) {
        free(note);
        note = NULL;
    }
    errno = saved_errno;
    return note;
}

static void *note_of(const struct map *map, const void *handle)
{
    const struct map_entry *entry = handle ? map_get(map, (uintptr_t)handle) : NULL;
    return entry ? entry->pointer : NULL;
}

static void keep_name(const void *handle, const char *name)
{
    const char *known = note_of(&names, handle);
    if (name && known && strcmp(known, name) == 0)
        return;
    size_t bytes = name ? strlen(name) + 1 : 0;
    char *note = new_note(&names, handle, bytes);
    if (note && name)
        memcpy(note, name, bytes);
}

void notes_add_name(const void *handle, const char *name)
{
    if (driver.cuFuncGetName)
        return;
    pthread_mutex_lock(&lock);
    keep_name(handle, name);
    pthread_mutex_unlock(&lock);
}

void notes_copy_name(const void *handle, const void *from)
{
    if (driver.cuFuncGetName)
        return;
    pthread_mutex_lock(&lock);
    keep_name(handle, note_of(&names, from));
    pthread_mutex_unlock(&lock);
}

void notes_name(struct finding *finding, void *handle)
{
    const char *name = NULL;
    if (!handle)
        return;
    if ((driver.cuFuncGetName && driver.cuFuncGetName(&name, handle) == CUDA_SUCCESS) ||
        (driver.cuKernelGetName && driver.cuKernelGetName(&name, handle) == CUDA_SUCCESS)) {
        finding_name(finding, name);
        return;
    }
    pthread_mutex_lock(&lock);
    finding_name(finding, note_of(&names, handle));
    pthread_mutex_unlock(&lock);
}

static struct legacy *legacy_of(CUfunction function, bool make)
{
    unsigned epoch = atomic_load(&code_epoch);
    struct legacy *legacy = note_of(&legacies, function);
    if (legacy && legacy->epoch == epoch)
        return legacy;
    legacy = make ? new_note(&legacies, function, sizeof *legacy) : NULL;
    if (legacy)
        legacy->epoch = epoch;
    return legacy;
}

void notes_set_block(CUfunction function, int x, int y, int z)
{
    pthread_mutex_lock(&lock);
    struct legacy *legacy = legacy_of(function, true);
    if (legacy)
        memcpy(legacy->shape.block, (int[]){x, y, z}, sizeof legacy->shape.block);
    pthread_mutex_unlock(&lock);
}

void notes_set_shared(CUfunction function, unsigned bytes)
{
    pthread_mutex_lock(&lock);
    struct legacy *legacy = legacy_of(function, true);
    if (legacy)
        legacy->shape.shared_bytes = bytes;
    pthread_mutex_unlock(&lock);
}

bool notes_fill_shape(CUfunction function, struct shape *shape)
{
    pthread_mutex_lock(&lock);
    const struct legacy *legacy = legacy_of(function, false);
    if (legacy) {
        memcpy(shape->block, legacy->shape.block, sizeof shape->block);
        shape->shared_bytes = legacy->shape.shared_bytes;
    }
    pthread_mutex_unlock(&lock);
    return shape_volume(shape->block) > 0;
}

/* Frameworks load thousands of libraries that they never use, so no page of an image that will
 * stay is read now. */
void notes_add_library(CUlibrary library, struct image_source source)
{
    const char *path = source.path ? source.path : "";
    bool can_wait = source.path || source.is_preserved;
    struct targets targets = can_wait ? (struct targets){0} : image_targets(source);
    pthread_mutex_lock(&lock);
    struct origin *origin = new_note(&origins, library, sizeof *origin + strlen(path) + 1);
    if (origin) {
        origin->image = can_wait ? source.image : NULL;
        origin->is_read = !can_wait;
        origin->targets = targets;
        memcpy(origin->path, path, strlen(path) + 1);
    }
    pthread_mutex_unlock(&lock);
}

void notes_remove_library(CUlibrary library)
{
    pthread_mutex_lock(&lock);
    new_note(&origins, library, 0);
    pthread_mutex_unlock(&lock);
}

static const struct targets *targets_of(struct origin *origin)
{
    if (!origin->is_read)
        origin->targets = image_targets((struct image_source){
            .image = origin->image, .path = origin->image ? NULL : origin->path});
    origin->is_read = true;
    return &origin->targets;
}

struct targets notes_targets(CUlibrary library)
{
    pthread_mutex_lock(&lock);
    struct origin *origin = note_of(&origins, library);
    struct targets targets = origin ? *targets_of(origin) : (struct targets){0};
    pthread_mutex_unlock(&lock);
    return targets;
}

bool notes_has_sibling_for(CUlibrary library, unsigned architecture)
{
    pthread_mutex_lock(&lock);
    const struct origin *own = note_of(&origins, library);
    const void *image = own ? own->image : NULL;
    pthread_mutex_unlock(&lock);
    /* The program itself has no name, and is passed over. */
    struct loaded object;
    if (!image || !loaded_at(image, &object) || !object.map->l_name[0])
        return false;

    bool found = false;
    size_t position = 0;
    pthread_mutex_lock(&lock);
    for (const struct map_entry *entry; !found && (entry = map_next(&origins, &position));) {
        struct origin *origin = entry->pointer;
        found = loaded_holds(&object, origin->image) &&
                targets_run_on(targets_of(origin), architecture);
    }
    pthread_mutex_unlock(&lock);
    return found;
}
