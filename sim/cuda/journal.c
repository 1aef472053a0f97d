#include "cuda/journal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    LINES = 16,
    LINE_BYTES = 160
};

static char lines[LINES][LINE_BYTES];
static size_t count;

void journal_add(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(lines[count++ % LINES], LINE_BYTES, format, args);
    va_end(args);
}

CUresult journal_dump(char *text, size_t *bytes)
{
    if (!text || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    size_t first = count;
    for (size_t needed = 1; first > 0 && count - first < LINES; first--) {
        needed += strlen(lines[(first - 1) % LINES]) + 1;
        if (needed > *bytes)
            break;
    }
    size_t length = 0;
    for (size_t i = first; i < count; i++)
        length += (size_t)snprintf(text + length, *bytes - length, "%s\n", lines[i % LINES]);
    *bytes = length;
    return CUDA_SUCCESS;
}
