/* NVML's figures for one card's memory, from inside a program. Opening and closing take the
 * loader's lock. */
#ifndef TRANCHE_DRIVER_GAUGE_H
#define TRANCHE_DRIVER_GAUGE_H

#include "driver/nvml_types.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    GAUGE_MOST_PROCESSES = 512
};

struct gauge;

/* Loads and starts NVML for the card with this UUID. NULL where that cannot be done. */
struct gauge *gauge_open(const unsigned char uuid[16]);
void gauge_close(struct gauge *gauge);

/* NVML's index of the card, or -1. */
int gauge_index(struct gauge *gauge);

/* What all processes use. */
bool gauge_card_bytes(struct gauge *gauge, uint64_t *used_bytes);

struct gauge_list {
    unsigned count;
    nvmlProcessInfo_t items[GAUGE_MOST_PROCESSES];
};

/* The processes that have a context on the card, for the caller to free; or NULL. */
struct gauge_list *gauge_processes(struct gauge *gauge);

/* The same for the clients of MPS servers. */
struct gauge_list *gauge_mps_clients(struct gauge *gauge);

/* False unless the list has exactly one entry with the PID, and a figure in it. */
bool gauge_list_find(const struct gauge_list *list, unsigned pid, uint64_t *used_bytes);

#endif
