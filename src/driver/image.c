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
    uint64_t unread_too;
    uint64_t flags;
};

enum {
    FATBIN_PTX = 1,
    FATBIN_CUBIN = 2,
    FATBIN_IS_SPECIFIC = 0x100000,
    CUBIN_NEW_ABI = 8 /* it has the architecture in the second byte of its flags, not the first */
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

static bool read_cubin_header(Elf64_Ehdr *header, struct bytes cubin)
{
    return copy(header, cubin, 0, EI_NIDENT + 4) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_machine == EM_CUDA && copy(header, cubin, 0, sizeof *header);
}

static uint64_t in_cubin(struct bytes cubin)
{
    Elf64_Ehdr header;
    Elf64_Shdr names;
    Elf64_Shdr section;
    if (!read_cubin_header(&header, cubin) || header.e_shentsize != sizeof section ||
        header.e_shstrndx >= header.e_shnum)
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

static struct bytes fatbin_entries(struct bytes fatbin)
{
    struct fatbin_header header;
    bool known = copy(&header, fatbin, 0, sizeof header) && header.version == 1;
    return known ? part(fatbin, header.header_bytes, header.entries_bytes) : part(fatbin, 0, 0);
}

/* A card runs the newest cubin of its own generation that is not newer than itself. Libraries with
 * thousands of kernels are compressed, and we stop at the first sign of that, since every entry
 * looked at is a page read from disk. */
static uint64_t in_fatbin(struct bytes fatbin, unsigned architecture)
{
    struct fatbin_entry entry;
    struct bytes entries = fatbin_entries(fatbin);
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

static const char *skip_comments(const char *at)
{
    for (;;) {
        if (accept(&at, "//")) {
            at += strcspn(at, "\n");
        } else if (accept(&at, "/*")) {
            const char *end = strstr(at, "*/");
            at = end ? end + 2 : "";
        } else {
            return at + strspn(at, BLANKS);
        }
    }
}

static uint64_t in_ptx(const char *at)
{
    uint64_t bytes = 0;
    bool external = false; /* this statement is */
    while (*(at = skip_comments(at))) {
        if (accept(&at, ";")) {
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

static struct bytes unwrap(const void *image, size_t image_bytes)
{
    struct bytes bytes = {image, image ? image_bytes : 0};
    struct wrapper wrapper;
    if (image_bytes != IMAGE_UNKNOWN_BYTES || !starts_with(bytes, WRAPPER_MAGIC) ||
        !copy(&wrapper, bytes, 0, sizeof wrapper))
        return bytes;
    bytes = (struct bytes){wrapper.fatbin, wrapper.fatbin ? image_bytes : 0};
    return starts_with(bytes, FATBIN_MAGIC) ? bytes : (struct bytes){0};
}

/* PTX starts with a directive or a comment. Other bytes need not end in a zero. */
static const char *ptx_in(struct bytes bytes)
{
    const char *text = bytes.count ? bytes.at + strspn(bytes.at, BLANKS) : "";
    return *text == '.' || *text == '/' ? text : "";
}

uint64_t image_variable_bytes(const void *image, size_t image_bytes, unsigned architecture)
{
    struct bytes bytes = unwrap(image, image_bytes);
    if (starts_with(bytes, FATBIN_MAGIC))
        return in_fatbin(bytes, architecture);
    return starts_with(bytes, ELFMAG) ? in_cubin(bytes) : in_ptx(ptx_in(bytes));
}

/* Only a file that can be sought in is read, so that a pipe's content is left for the driver. These
 * are bare system calls, which no cancellation of the thread interrupts. The caller frees it. */
static char *read_file(const char *path, size_t *image_bytes)
{
    int saved_errno = errno;
    bool is_file = path && strncmp(path, "/dev/", 5) != 0 && strncmp(path, "/proc/", 6) != 0;
    long fd = is_file ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    long size = fd < 0 ? -1 : syscall(SYS_lseek, fd, 0, SEEK_END);
    char *image =
        size > 0 && (uint64_t)size <= MOST_FILE_BYTES ? calloc(1, (size_t)size + 1) : NULL;
    *image_bytes = image && syscall(SYS_pread64, fd, image, size, 0) == size ? (size_t)size : 0;
    if (fd >= 0)
        syscall(SYS_close, fd);
    errno = saved_errno;
    return image;
}

uint64_t image_file_variable_bytes(const char *path, unsigned architecture)
{
    size_t image_bytes = 0;
    char *image = read_file(path, &image_bytes);
    uint64_t bytes = image_variable_bytes(image, image_bytes, architecture);
    free(image);
    return bytes;
}

static struct targets one_target(uint64_t architecture, bool is_ptx, bool is_specific)
{
    return (struct targets){.count = architecture > 0 && architecture <= UINT16_MAX,
                            .list = {{(uint16_t)architecture, is_ptx, is_specific}}};
}

static bool add_target(struct targets *targets, struct target target)
{
    for (int i = 0; i < targets->count; i++) {
        if (memcmp(&targets->list[i], &target, sizeof target) == 0)
            return true;
    }
    bool fits = targets->count < (int)COUNT_OF(targets->list);
    if (fits)
        targets->list[targets->count++] = target;
    return fits;
}

static struct targets fatbin_targets(struct bytes fatbin)
{
    struct targets targets = {0};
    struct fatbin_entry entry;
    struct bytes entries = fatbin_entries(fatbin);
    for (uint64_t at = 0; copy(&entry, entries, at, sizeof entry);
         at += entry.header_bytes + entry.payload_bytes) {
        struct target target = {(uint16_t)entry.architecture, entry.kind == FATBIN_PTX,
                                (entry.flags & FATBIN_IS_SPECIFIC) != 0};
        bool is_code = target.is_ptx || entry.kind == FATBIN_CUBIN;
        if (entry.header_bytes < sizeof entry || entry.payload_bytes > entries.count ||
            (is_code && !add_target(&targets, target)))
            return (struct targets){0};
    }
    return targets;
}

static struct targets cubin_targets(struct bytes cubin)
{
    Elf64_Ehdr header;
    if (!read_cubin_header(&header, cubin))
        return (struct targets){0};
    int shift = header.e_ident[EI_ABIVERSION] >= CUBIN_NEW_ABI ? 8 : 0;
    return one_target((header.e_flags >> shift) & 0xff, false, false);
}

static struct targets ptx_targets(const char *at)
{
    while (*(at = skip_comments(at)) && !accept(&at, ".target"))
        at += 1 + strcspn(at + 1, BLANKS "/");
    uint64_t architecture = accept(&at, "sm_") ? number(&at) : 0;
    return one_target(architecture, true, *at == 'a');
}

struct targets image_targets(struct image_source source)
{
    size_t image_bytes = IMAGE_UNKNOWN_BYTES;
    char *file = source.path ? read_file(source.path, &image_bytes) : NULL;
    struct bytes bytes = unwrap(source.path ? file : source.image, image_bytes);
    struct targets targets;
    if (starts_with(bytes, FATBIN_MAGIC))
        targets = fatbin_targets(bytes);
    else
        targets = starts_with(bytes, ELFMAG) ? cubin_targets(bytes) : ptx_targets(ptx_in(bytes));
    free(file);
    return targets;
}

/* A cubin runs on later cards of its own generation, and PTX on every later card. */
bool targets_run_on(const struct targets *targets, unsigned architecture)
{
    for (const struct target *t = targets->list; t < targets->list + targets->count; t++) {
        bool carries_over =
            !t->is_specific && (t->is_ptx || t->architecture / 10U == architecture / 10);
        if (t->architecture == architecture || (t->architecture < architecture && carries_over))
            return true;
    }
    return false;
}
