#include "base/loaded.h"

struct walk {
    bool (*visit)(const struct loaded *object, void *data);
    void *data;
    const struct link_map *next;
};

/* dl_iterate_phdr follows the same list as the link maps, and holds its lock. */
static int step(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct walk *walk = data;
    const struct link_map *map = walk->next;
    while (map && map->l_name != info->dlpi_name)
        map = map->l_next;
    if (!map)
        return 0;
    walk->next = map;
    return walk->visit(&(struct loaded){map, info->dlpi_phdr, info->dlpi_phnum}, walk->data);
}

bool loaded_each(bool (*visit)(const struct loaded *object, void *data), void *data)
{
    return dl_iterate_phdr(step, &(struct walk){visit, data, _r_debug.r_map}) != 0;
}

bool loaded_holds(const struct loaded *object, const void *address)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - object->map->l_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

struct search {
    const void *address;
    struct loaded *found;
};

static bool holds_address(const struct loaded *object, void *data)
{
    struct search *search = data;
    if (!loaded_holds(object, search->address))
        return false;
    *search->found = *object;
    return true;
}

bool loaded_at(const void *address, struct loaded *object)
{
    return loaded_each(holds_address, &(struct search){address, object});
}

static int read_total(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    *(unsigned long long *)data = info->dlpi_adds;
    return 1;
}

unsigned long long loaded_total(void)
{
    unsigned long long total = 0;
    dl_iterate_phdr(read_total, &total);
    return total;
}
