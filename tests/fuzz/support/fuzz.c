#include "fuzz.h"

#include "config/options.h"
#include "config/text.h"

#include <dirent.h>
#include <limits.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *file, int line, const char *property)
{
    char text[1024];
    (void)snprintf(text, sizeof text, "%s:%d: this does not hold: %s", file, line, property);
    __sanitizer_report_error_summary(text); /* stderr is closed, for the parsers' warnings */
    abort();
}

bool fuzz_verdict(bool accepted, struct error *error, const char *subject)
{
    EXPECT(accepted || (error->text[0] && strstr(error->text, subject)));
    error->text[0] = '\0';
    return accepted;
}

char *fuzz_text(const void *data, size_t bytes)
{
    char *text = calloc(bytes + 1, 1);
    EXPECT(text);
    return memcpy(text, data, bytes);
}

const struct fuzz_file *fuzz_file(const void *data, size_t bytes)
{
    static struct fuzz_file file;
    if (!file.path[0]) {
        file.fd = memfd_create("input", MFD_CLOEXEC);
        (void)snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    }
    EXPECT(pwrite(file.fd, data, bytes, 0) == (ssize_t)bytes);
    EXPECT(ftruncate(file.fd, (off_t)bytes) == 0);
    return &file;
}

static char directory[PATH_MAX];

static void remove_directory(void)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(directory);
}

const char *fuzz_directory(void)
{
    if (directory[0])
        return directory;
    const char *parent = getenv("TMPDIR");
    (void)snprintf(directory, sizeof directory, "%s/fuzz-XXXXXX", parent ? parent : "/tmp");
    EXPECT(mkdtemp(directory) && atexit(remove_directory) == 0);
    return directory;
}

void fuzz_expect_limits(const struct limits *limits)
{
    EXPECT(limits->memory_bytes <= INT64_MAX && !(limits->memory_bytes && limits->memory_ppm));
    EXPECT(limits->memory_ppm <= WHOLE_PPM && limits->compute_ppm <= WHOLE_PPM);
    EXPECT(limits->guarantee_ppm <= WHOLE_PPM && limits->priority <= PRIORITY_HIGH);
    EXPECT(limits->sms_ppm <= WHOLE_PPM && !(limits->sms_count && limits->sms_ppm));
    struct limits again = {0};
    struct error error;
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (limit_is_set(option, limits))
            EXPECT(option->parse(limit_format(option, limits).text, &again, &error));
    }
    EXPECT(limits_equal(limits, &again));
}

void fuzz_expect_printable(const char *text)
{
    while (*text) {
        size_t bytes = *text == '\n' ? 1 : printable_bytes(text);
        EXPECT(bytes > 0);
        text += bytes;
    }
}

void fuzz_edit(const struct region *regions, size_t count, const uint8_t *data, size_t bytes)
{
    enum {
        WORD_BYTES = 8,
        EDIT_BYTES = 2 + WORD_BYTES
    };
    for (; bytes >= EDIT_BYTES; data += EDIT_BYTES, bytes -= EDIT_BYTES) {
        const struct region *region = &regions[data[0] % count];
        size_t word = data[1] % (region->bytes / WORD_BYTES);
        memcpy((char *)region->start + (word * WORD_BYTES), data + 2, WORD_BYTES);
    }
}
