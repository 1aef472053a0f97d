/* What the dynamic loader would make of a file. */
#ifndef TRANCHE_CLI_RUN_ELF_H
#define TRANCHE_CLI_RUN_ELF_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

enum elf_kind {
    ELF_NONE,    /* some other kind of file */
    ELF_DAMAGED, /* cut short, or with headers that make no sense */
    ELF_32_BIT,
    ELF_FOREIGN, /* for another processor */
    ELF_NATIVE
};

/* All but `kind` is meaningful only for ELF_NATIVE. */
struct elf_file {
    enum elf_kind kind;
    bool shared;                /* position-independent, with a dynamic section */
    uint64_t constants_offset;  /* of the last segment that can only be read, or 0 */
    char interpreter[PATH_MAX]; /* empty when it has none */
};

/* False, with errno, if the file cannot be read. */
bool elf_inspect(int fd, struct elf_file *elf);

#endif
