/* What the CUDA driver says of itself and of the visible cards. For the program only. */
#ifndef TRANCHE_DRIVER_FACTS_H
#define TRANCHE_DRIVER_FACTS_H

#include "base/error.h"
#include "base/format.h"
#include "base/split.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    FACTS_MOST_CARDS = 64,
    FACTS_MOST_GAPS = 64,
    GREEN_CONTEXTS_SINCE = 12040
};

struct card_facts {
    unsigned char uuid[16]; /* a MIG instance's own */
    char name[96];
    uint64_t total_bytes;
    int major, minor; /* compute capability */
    struct split split;
    bool under_mps; /* the driver says that its contexts would be an MPS server's */
};

/* The driver's functions that limits should cover and that this release does not know. */
struct gap_facts {
    size_t examined; /* all that it exports; 0 where they cannot be listed */
    size_t count;
    char names[FACTS_MOST_GAPS][96]; /* the first in the order of strcmp */
};

struct driver_facts {
    int cuda_version; /* 13000 for 13.0; 0 where the driver cannot be loaded */
    int init_result;  /* cuInit's */
    bool has_checkpoints;
    struct gap_facts gaps;
    size_t count;
    struct card_facts cards[FACTS_MOST_CARDS]; /* in CUDA's order */
};

/* Starts the driver in a child process with this one's environment, so that the caller can still
 * fork and exec, and makes no context. It gives up on a driver that hangs. On failure, what was
 * learned until then is filled in. */
bool facts_read(struct driver_facts *facts, struct error *error);

/* "13.0", or empty for 0. */
struct short_text cuda_version_text(int cuda_version);

#endif
