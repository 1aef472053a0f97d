/* What the fuzz targets share. docs/inputs.md says how to run them. */
#ifndef TRANCHE_TESTS_FUZZ_H
#define TRANCHE_TESTS_FUZZ_H

#include "base/error.h"
#include "base/limits.h"

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

#define EXPECT(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* Passes `accepted` on. A refusal must have a message with `subject` in it. The error is
 * emptied for the next call. */
bool fuzz_verdict(bool accepted, struct error *error, const char *subject);

/* A copy with a terminator and no byte to spare, for the caller to free. */
char *fuzz_text(const void *data, size_t bytes);

/* The one scratch file gets these contents. */
struct fuzz_file {
    int fd;
    char path[32];
};

const struct fuzz_file *fuzz_file(const void *data, size_t bytes);

/* A directory of this process's own, whose files are removed at the exit. */
const char *fuzz_directory(void);

/* Each limit is in its range, and reads back from the way that it is written. */
void fuzz_expect_limits(const struct limits *limits);

/* Valid UTF-8, with no control character but the line feed. */
void fuzz_expect_printable(const char *text);

struct region {
    void *start;
    size_t bytes;
};

/* Reads the input as edits of 10 bytes: which word of the regions, and its new value. So a short
 * input reaches any field of a large layout, and leaves the others valid. */
void fuzz_edit(const struct region *regions, size_t count, const uint8_t *data, size_t bytes);

#endif
