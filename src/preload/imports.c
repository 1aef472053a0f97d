#include "preload/imports.h"

#include <stddef.h>

static bool each_in(const struct link_map *map, int64_t table_tag, int64_t size_tag,
                    import_filter wanted, import_visitor visit, void *data)
{
    const Elf64_Rela *table = object_pointer(map, table_tag);
    const Elf64_Sym *symbols = object_pointer(map, DT_SYMTAB);
    const char *strings = object_pointer(map, DT_STRTAB);
    size_t count = table && symbols && strings ? object_number(map, size_tag) / sizeof *table : 0;

    bool any = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        struct import import = {strings + symbol->st_name,
                                pointer_to(map->l_addr + table[i].r_offset),
                                type == R_X86_64_JUMP_SLOT};
        if (symbol->st_shndx == SHN_UNDEF && wanted(import.name))
            any |= visit(&import, data);
    }
    return any;
}

bool imports_each(const struct link_map *map, import_filter wanted, import_visitor visit,
                  void *data)
{
    bool in_data = each_in(map, DT_RELA, DT_RELASZ, wanted, visit, data);
    bool in_calls = each_in(map, DT_JMPREL, DT_PLTRELSZ, wanted, visit, data);
    return in_data || in_calls;
}
