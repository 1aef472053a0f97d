/* Finds a function in a loaded library's ELF symbol table. dlsym will not do, because an
 * interposer answers it with its wrapper. */
#include "probe.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static const void *dynamic_table(const struct link_map *map, int64_t tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != tag)
            continue;
        /* Some loaders relocate these entries and some leave them as offsets. */
        uintptr_t address = entry->d_un.d_ptr;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return (const void *)(address < map->l_addr ? map->l_addr + address : address);
    }
    return NULL;
}

/* Only the hash tables say how long the symbol table is. */
static uint32_t symbol_count(const struct link_map *map)
{
    const uint32_t *classic = dynamic_table(map, DT_HASH);
    if (classic)
        return classic[1];
    const uint32_t *gnu = dynamic_table(map, DT_GNU_HASH);
    if (!gnu)
        return 0;
    uint32_t bucket_count = gnu[0];
    uint32_t first_hashed = gnu[1];
    const uint32_t *buckets = gnu + 4 + (gnu[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t)));
    const uint32_t *chains = buckets + bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

void *own_symbol(void *library, const char *name)
{
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0)
        return NULL;
    const ElfW(Sym) *symbols = dynamic_table(map, DT_SYMTAB);
    const char *names = dynamic_table(map, DT_STRTAB);
    uint32_t count = symbols && names ? symbol_count(map) : 0;
    for (uint32_t i = 0; i < count; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
            strcmp(names + symbols[i].st_name, name) == 0)
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return (void *)(map->l_addr + symbols[i].st_value);
    }
    return NULL;
}
