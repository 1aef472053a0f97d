/* Building a message piece by piece. What does not fit is cut off. */
#ifndef TRANCHE_CLI_SENTENCE_H
#define TRANCHE_CLI_SENTENCE_H

#include "base/error.h"

#include <stddef.h>

void sentence_add(struct error *line, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Tenants or users with commas between them, as many as fit. Set the first two fields. */
struct listing {
    struct error *line;
    size_t most_bytes;
    size_t used_bytes;
    size_t count;
    size_t left_out;
};

void listing_add(struct listing *listing, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Says how many were left out, if any. */
void listing_end(const struct listing *listing);

#endif
