/* The machine's GPUs, from NVML, as they are outside any tenant. For the program only. */
#ifndef TRANCHE_DRIVER_NVML_H
#define TRANCHE_DRIVER_NVML_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NVML_MOST_CARDS = 64,
    NVML_TEXT_BYTES = 96
};

/* Text that NVML would not give is empty. */
struct card {
    unsigned index;
    char uuid[NVML_TEXT_BYTES];
    char name[NVML_TEXT_BYTES];
    uint64_t total_bytes;  /* 0 when the memory figures are unknown */
    uint64_t usable_bytes; /* less what the driver reserves: an estimate of CUDA's total */
    uint64_t used_bytes;
};

struct card_list {
    size_t count;
    struct card cards[NVML_MOST_CARDS]; /* cards[i].index == i */
};

/* Starts NVML, reads every card and stops it again, so that nothing of it outlives an exec. On
 * failure the list is empty. */
bool nvml_list_cards(struct card_list *list, struct error *error);

#define NVML_UNKNOWN_BYTES UINT64_MAX

struct card_process {
    uint32_t pid; /* as NVML numbers it, which in a container may be as the host does */
    uint64_t used_bytes;
};

/* A card's compute and graphics processes, each once. */
struct process_list {
    bool known;
    size_t count;
    struct card_process *entries;
};

/* The same, and also each card's processes. The caller zeroes the NVML_MOST_CARDS lists, and frees
 * their entries. */
bool nvml_list_cards_in_use(struct card_list *list, struct process_list *processes,
                            struct error *error);

#endif
