#include "preload/caller.h"

#include "base/loaded.h"
#include "preload/library.h"

#include <string.h>
#include <sys/auxv.h>

enum {
    RET_OPCODE = 0xc3
};

void *call_returning_through(uintptr_t a, uintptr_t b, uintptr_t c, void *function,
                             const void *site);

/* The first ret at or after `from`, in the code segment that holds `from`. */
static const void *ret_after(const struct loaded *object, const void *from)
{
    for (size_t i = 0; from && i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uintptr_t offset = (uintptr_t)from - object->map->l_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && (segment->p_flags & PF_R) &&
            offset < segment->p_filesz)
            return memchr(from, RET_OPCODE, segment->p_filesz - offset);
    }
    return NULL;
}

static const void *return_site(const void *caller)
{
    /* The loader treats generated code as part of the main program. */
    struct loaded object;
    if (!loaded_at(caller, &object)) {
        caller = pointer_to(getauxval(AT_ENTRY));
        if (!loaded_at(caller, &object))
            return NULL;
    }

    /* _fini has no unwind table, so a backtrace taken during the call stops cleanly there. */
    const void *site = ret_after(&object, object_pointer(object.map, DT_FINI));
    return site ? site : ret_after(&object, caller);
}

void *call_as(const void *caller, void *function, uintptr_t a, uintptr_t b, uintptr_t c)
{
    return call_returning_through(a, b, c, function, return_site(caller));
}

bool caller_is_driver(const void *caller)
{
    struct loaded object;
    return loaded_at(caller, &object) && library_of(object.map);
}
