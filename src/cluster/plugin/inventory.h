/* The cards that a plugin offers, and their health. */
#ifndef TRANCHE_CLUSTER_PLUGIN_INVENTORY_H
#define TRANCHE_CLUSTER_PLUGIN_INVENTORY_H

#include "cluster/plugin/offer.h"
#include "report/snapshot.h"

#include <event2/buffer.h>

enum {
    /* Their list then takes under 1 MiB, which is a quarter of what the kubelet accepts. */
    INVENTORY_MOST_UNITS = 16384
};

/* A card or a MIG instance. It keeps its place and its units while the plugin runs. */
struct stock {
    struct short_text uuid;
    struct short_text label; /* as --gpu takes it */
    uint32_t units;
    struct figure minor; /* of its device node */
    unsigned fatal_xid;  /* the first one, or 0 */
    struct error fault;  /* empty while it is healthy */
};

struct inventory {
    size_t count;
    struct stock cards[NVML_MOST_CARDS];
};

/* The sensors that inventory_examine needs. */
void inventory_want(bool sensors[SENSOR_COUNT]);

/* NULL if there is none. */
const struct stock *inventory_find(const struct inventory *inventory, const char *uuid);

/* Adds a card that is not there yet. The error says why it cannot be offered. */
bool inventory_add(struct inventory *inventory, const struct offer *offer,
                   const struct card_list *machine, const struct card *card, struct error *error);

/* Sets each one's health from a reading of the cards. */
void inventory_examine(struct inventory *inventory, const struct offer *offer,
                       const struct snapshot *reading);

void inventory_fail_all(struct inventory *inventory, const struct error *cause);

/* Adds a message with every unit and its health. False when memory runs out. */
bool inventory_list(const struct inventory *inventory, struct evbuffer *body);

#endif
