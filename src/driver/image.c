#include "driver/image.h"

#include "base/units.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WRAPPER_MAGIC "\xb1\x43\x62\x46"
#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define MOST_FILE_BYTES (64 * MIB_BYTES)
#define MOST_VARIABLE_BYTES (UINT64_C(1) << 48)
#define BLANKS " \t\r\n"

struct bytes {
    const char *at;
    uint64_t count;
};

/* What nvcc's host code passes. */
struct wrapper {
    uint32_t magic, version;
    const void *fatbin;
};

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entries_bytes;
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t payload_bytes;
    uint32_t unread[3];
    uint32_t architecture;
};

enum {
    FATBIN_CUBIN = 2
};

/* Empty if it does not lie within the whole. */
static struct bytes part(struct bytes whole, uint64_t offset, uint64_t count)
{
    bool within = offset <= whole.count && count <= whole.count - offset;
    return within ? (struct bytes){whole.at + offset, count} : (struct bytes){whole.at, 0};
}

static bool copy(void *to, struct bytes whole, uint64_t offset, size_t count)
{
    struct bytes from = part(whole, offset, count);
    memcpy(to, from.at, from.count);
    return from.count == count;
}

/* Reads no further than the first difference, since a text may be shorter than the prefix. */
static bool starts_with(struct bytes bytes, const char *prefix)
{
    return bytes.count >= strlen(prefix) && strncmp(bytes.at, prefix, strlen(prefix)) == 0;
}

static uint64_t add(uint64_t a, uint64_t b)
{
    return min_u64(a + min_u64(b, MOST_VARIABLE_BYTES), MOST_VARIABLE_BYTES);
}

static uint64_t in_cubin(struct bytes cubin)
{
    Elf64_Ehdr header;
    Elf64_Shdr names;
    Elf64_Shdr section;
    if (!copy(&header, cubin, 0, EI_NIDENT + 4) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != EM_CUDA || !copy(&header, cubin, 0, sizeof header) ||
        header.e_shentsize != sizeof section || header.e_shstrndx >= header.e_shnum)
        return 0;
    struct bytes table = part(cubin, header.e_shoff, header.e_shnum * sizeof section);
    if (!copy(&names, table, header.e_shstrndx * sizeof section, sizeof names))
        return 0;
    struct bytes text = part(cubin, names.sh_offset, names.sh_size);
    uint64_t bytes = 0;
    for (size_t i = 0; copy(&section, table, i * sizeof section, sizeof section); i++) {
        if (starts_with(part(text, section.sh_name, text.count - section.sh_name), ".nv.global"))
            bytes = add(bytes, section.sh_size);
    }
    return bytes;
}

/* A card runs the newest cubin of its own generation that is not newer than itself. Libraries with
 * thousands of kernels are compressed, and we stop at the first sign of that, since every entry
 * looked at is a page read from disk. */
static uint64_t in_fatbin(struct bytes fatbin, unsigned architecture)
{
    struct fatbin_header header;
    struct fatbin_entry entry;
    if (!copy(&header, fatbin, 0, sizeof header) || header.version != 1)
        return 0;
    struct bytes entries = part(fatbin, header.header_bytes, header.entries_bytes);
    struct bytes best = {0};
    unsigned best_architecture = 0;
    for (uint64_t at = 0; copy(&entry, entries, at, sizeof entry);) {
        struct bytes payload = part(entries, at + entry.header_bytes, entry.payload_bytes);
        bool is_cubin = entry.kind == FATBIN_CUBIN;
        if (entry.header_bytes < sizeof entry || !payload.count ||
            (is_cubin && !starts_with(payload, ELFMAG)))
            return 0;
        if (is_cubin && entry.architecture / 10 == architecture / 10 &&
            entry.architecture <= architecture && entry.architecture > best_architecture) {
            best = payload;
            best_architecture = entry.architecture;
        }
        at += entry.header_bytes + entry.payload_bytes;
    }
    return best.count ? in_cubin(best) : 0;
}

/* Steps over the word, if it is next. */
static bool accept(const char **at, const char *word)
{
    const char *start = *at + strspn(*at, BLANKS);
    bool found = strncmp(start, word, strlen(word)) == 0;
    if (found)
        *at = start + strlen(word);
    return found;
}

/* 0 unless it is plain decimal. */
static uint64_t number(const char **at)
{
    *at += strspn(*at, BLANKS);
    bool plain = **at != '0';
    uint64_t value = 0;
    for (; **at >= '0' && **at <= '9'; (*at)++)
        value = add(value * 10, (uint64_t)(**at - '0'));
    return plain ? value : 0;
}

/* What follows ".global" in a declaration such as ".align 4 .b8 table[64][1024]". */
static uint64_t in_declaration(const char *at)
{
    if (accept(&at, ".align"))
        number(&at);
    uint64_t bytes = accept(&at, ".v") ? number(&at) : 1;
    if (!accept(&at, ".b") && !accept(&at, ".u") && !accept(&at, ".s") && !accept(&at, ".f"))
        return 0;
    bytes = min_u64(bytes, 8) * (number(&at) / 8);
    at += strspn(at, BLANKS);
    at += strcspn(at, BLANKS "[;=,");
    while (accept(&at, "[")) {
        if (__builtin_mul_overflow(bytes, number(&at), &bytes))
            bytes = MOST_VARIABLE_BYTES;
        if (!accept(&at, "]"))
            return 0;
    }
    return bytes;
}

static uint64_t in_ptx(const char *at)
{
    uint64_t bytes = 0;
    bool external = false; /* this statement is */
    while (*(at += strspn(at, BLANKS))) {
        if (accept(&at, "//")) {
            at += strcspn(at, "\n");
        } else if (accept(&at, "/*")) {
            const char *end = strstr(at, "*/");
            at = end ? end + 2 : "";
        } else if (accept(&at, ";")) {
            external = false;
        } else if (accept(&at, ".extern")) {
            external = true;
        } else if (accept(&at, ".global")) {
            bytes = add(bytes, external ? 0 : in_declaration(at));
        } else {
            at += 1 + strcspn(at + 1, BLANKS ";/");
        }
    }
    return bytes;
}

uint64_t image_variable_bytes(const void *image, size_t image_bytes, unsigned architecture)
{
    struct bytes bytes = {image, image ? image_bytes : 0};
    struct wrapper wrapper;
    if (image_bytes == IMAGE_UNKNOWN_BYTES && starts_with(bytes, WRAPPER_MAGIC) &&
        copy(&wrapper, bytes, 0, sizeof wrapper)) {
        bytes = (struct bytes){wrapper.fatbin, wrapper.fatbin ? image_bytes : 0};
        return starts_with(bytes, FATBIN_MAGIC) ? in_fatbin(bytes, architecture) : 0;
    }
    if (starts_with(bytes, FATBIN_MAGIC))
        return in_fatbin(bytes, architecture);
    if (starts_with(bytes, ELFMAG))
        return in_cubin(bytes);
    /* PTX starts with a directive or a comment. Other bytes need not end in a zero. */
    const char *text = bytes.count ? bytes.at + strspn(bytes.at, BLANKS) : "";
    return *text == '.' || *text == '/' ? in_ptx(text) : 0;
}

/* Only a file that can be sought in is read, so that a pipe's content is left for the driver. These
 * are bare system calls, which no cancellation of the thread interrupts. */
uint64_t image_file_variable_bytes(const char *path, unsigned architecture)
{
    int saved_errno = errno;
    bool is_file = path && strncmp(path, "/dev/", 5) != 0 && strncmp(path, "/proc/", 6) != 0;
    long fd = is_file ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    long size = fd < 0 ? -1 : syscall(SYS_lseek, fd, 0, SEEK_END);
    char *image =
        size > 0 && (uint64_t)size <= MOST_FILE_BYTES ? calloc(1, (size_t)size + 1) : NULL;
    uint64_t bytes = 0;
    if (image && syscall(SYS_pread64, fd, image, size, 0) == size)
        bytes = image_variable_bytes(image, (size_t)size, architecture);
    free(image);
    if (fd >= 0)
        syscall(SYS_close, fd);
    errno = saved_errno;
    return bytes;
}
