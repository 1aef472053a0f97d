#include "cli/run/elf.h"

#include <elf.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* This program's own header, which the linker names: the library is built for the same machine. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start");

static bool read_at(int fd, void *into, size_t bytes, uint64_t offset)
{
    return offset <= INT64_MAX && pread(fd, into, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_segments(int fd, const Elf64_Ehdr *header, struct elf_file *elf)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || header->e_phentsize != sizeof(Elf64_Phdr))
        return false;
    uint64_t file_bytes = (uint64_t)status.st_size;
    bool loads = false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + (i * sizeof segment)))
            return false;
        if (segment.p_type == PT_LOAD && segment.p_filesz > 0 &&
            (segment.p_offset > file_bytes || segment.p_filesz > file_bytes - segment.p_offset))
            return false;
        if (segment.p_type == PT_INTERP &&
            (segment.p_filesz >= sizeof elf->interpreter ||
             !read_at(fd, elf->interpreter, segment.p_filesz, segment.p_offset)))
            return false;
        if (segment.p_type == PT_LOAD && segment.p_filesz > 0 && segment.p_flags == PF_R)
            elf->constants_offset = segment.p_offset;
        loads |= segment.p_type == PT_LOAD;
        elf->shared |= segment.p_type == PT_DYNAMIC && header->e_type == ET_DYN;
    }
    return loads;
}

static void classify(int fd, struct elf_file *elf)
{
    *elf = (struct elf_file){.kind = ELF_NONE};
    Elf64_Ehdr header = {0};
    ssize_t got = pread(fd, &header, sizeof header, 0);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;

    bool whole = got == (ssize_t)sizeof header;
    if (header.e_ident[EI_CLASS] == ELFCLASS32)
        elf->kind = ELF_32_BIT;
    else if (whole && (header.e_ident[EI_DATA] != own_header.e_ident[EI_DATA] ||
                       header.e_machine != own_header.e_machine))
        elf->kind = ELF_FOREIGN;
    else if (whole && header.e_ident[EI_CLASS] == ELFCLASS64 &&
             header.e_ident[EI_VERSION] == EV_CURRENT && header.e_version == EV_CURRENT &&
             read_segments(fd, &header, elf))
        elf->kind = ELF_NATIVE;
    else
        elf->kind = ELF_DAMAGED;
}

bool elf_inspect(int fd, struct elf_file *elf)
{
    errno = 0;
    classify(fd, elf);
    /* An offset that a damaged header gives can be too large to read at. */
    return errno == 0 || errno == EINVAL;
}
