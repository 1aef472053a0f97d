#include "base/map.h"
#include "cuda/call.h"
#include "engine/storage.h"
#include "machine/settings.h"

#include <stdlib.h>

enum {
    HANDLE_STRIDE = 64,
    MISUSES_SHOWN = 10
};

static struct map objects;
static uint64_t last_handle = UINT64_C(0x5100000000);
static uint64_t misuses;

void *object_new(enum handle_kind kind, size_t bytes, struct context *owner,
                 void (*destroy)(void *object))
{
    struct object *object = must_allocate(bytes);
    last_handle += HANDLE_STRIDE;
    *object = (struct object){as_pointer(last_handle), owner, destroy};
    if (!map_put(&objects,
                 (struct map_entry){.key = last_handle, .number = kind, .pointer = object})) {
        complain("out of host memory");
        abort();
    }
    return object;
}

void object_delete(void *object)
{
    struct object *header = object;
    struct map_entry taken;
    map_take(&objects, (uintptr_t)header->handle, &taken);
    if (header->destroy)
        header->destroy(object);
    free(object);
}

void object_delete_owned(const struct context *owner)
{
    /* A deletion moves other entries, so one pass may miss some. */
    for (bool again = true; again;) {
        again = false;
        for (size_t i = 0; i < objects.capacity; i++) {
            struct object *object = objects.entries[i].pointer;
            if (objects.entries[i].key && object->owner == owner) {
                object_delete(object);
                again = true;
            }
        }
    }
}

void *object_peek(enum handle_kind kind, const void *handle)
{
    const struct map_entry *entry = handle ? map_get(&objects, (uintptr_t)handle) : NULL;
    return entry && entry->number == kind ? entry->pointer : NULL;
}

void *object_find(enum handle_kind kind, const void *handle)
{
    void *object = object_peek(kind, handle);
    if (handle && !object)
        note_misuse("a handle that is destroyed or of the wrong kind");
    return object;
}

void note_misuse(const char *what)
{
    if (++misuses <= MISUSES_SHOWN)
        complain("%s used %s", this_call->symbol, what);
}

uint64_t misuse_count(void)
{
    return misuses;
}
