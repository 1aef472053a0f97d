#include "base/object.h"

#include <stddef.h>

enum {
    VERSION_NOT_DEFAULT = 0x8000
};

bool same_text(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return *a == *b;
}

static const Elf64_Dyn *find_entry(const struct link_map *object, int64_t tag)
{
    for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry;
    }
    return NULL;
}

uint64_t object_number(const struct link_map *object, int64_t tag)
{
    const Elf64_Dyn *entry = find_entry(object, tag);
    return entry ? entry->d_un.d_val : 0;
}

/* The loader adds the load address to some entries, and to none in a read-only section. */
const void *object_pointer(const struct link_map *object, int64_t tag)
{
    uint64_t value = object_number(object, tag);
    if (!value)
        return NULL;
    return pointer_to(value < object->l_addr ? value + object->l_addr : value);
}

bool object_has_soname(const struct link_map *object, const char *soname)
{
    const Elf64_Dyn *entry = find_entry(object, DT_SONAME);
    const char *strings = object_pointer(object, DT_STRTAB);
    return entry && strings && same_text(strings + entry->d_un.d_val, soname);
}

/* The address of symbol `index`, if it is the default definition of the function `name`. */
static void *definition_at(const struct link_map *object, uint32_t index, const char *name)
{
    const Elf64_Sym *symbols = object_pointer(object, DT_SYMTAB);
    const char *strings = object_pointer(object, DT_STRTAB);
    const Elf64_Half *versions = object_pointer(object, DT_VERSYM);
    if (!symbols || !strings || (versions && (versions[index] & VERSION_NOT_DEFAULT)))
        return NULL;

    const Elf64_Sym *symbol = &symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
        !same_text(strings + symbol->st_name, name))
        return NULL;
    return pointer_to(object->l_addr + symbol->st_value);
}

static void *search_gnu_hash(const struct link_map *object, const uint32_t *table, const char *name)
{
    uint32_t bucket_count = table[0];
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2];
    const uint32_t *chain = buckets + bucket_count;
    if (!bucket_count)
        return NULL;

    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;

    for (uint32_t index = buckets[hash % bucket_count]; index && index >= first_hashed; index++) {
        void *found = definition_at(object, index, name);
        if (found || (chain[index - first_hashed] & 1))
            return found;
    }
    return NULL;
}

static void *search_sysv_hash(const struct link_map *object, const uint32_t *table,
                              const char *name)
{
    uint32_t bucket_count = table[0];
    const uint32_t *buckets = table + 2;
    const uint32_t *chain = buckets + bucket_count;
    if (!bucket_count)
        return NULL;

    uint32_t hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
    }

    for (uint32_t index = buckets[hash % bucket_count]; index != STN_UNDEF; index = chain[index]) {
        void *found = definition_at(object, index, name);
        if (found)
            return found;
    }
    return NULL;
}

void *object_function(const struct link_map *object, const char *name)
{
    const uint32_t *table = object_pointer(object, DT_GNU_HASH);
    if (table)
        return search_gnu_hash(object, table, name);
    table = object_pointer(object, DT_HASH);
    return table ? search_sysv_hash(object, table, name) : NULL;
}

/* The symbol table states no length. It ends with the hash table's last chain. */
static uint32_t count_symbols(const struct link_map *object)
{
    const uint32_t *table = object_pointer(object, DT_HASH);
    if (table)
        return table[1];
    table = object_pointer(object, DT_GNU_HASH);
    if (!table)
        return 0;
    uint32_t bucket_count = table[0];
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2];
    const uint32_t *chain = buckets + bucket_count;

    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return first_hashed;
    while (!(chain[last - first_hashed] & 1))
        last++;
    return last + 1;
}

void object_each_export(const struct link_map *object, void (*visit)(const char *name, void *data),
                        void *data)
{
    const Elf64_Sym *symbols = object_pointer(object, DT_SYMTAB);
    const char *strings = object_pointer(object, DT_STRTAB);
    uint32_t count = symbols && strings ? count_symbols(object) : 0;
    for (uint32_t i = 0; i < count; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
            visit(strings + symbols[i].st_name, data);
    }
}
