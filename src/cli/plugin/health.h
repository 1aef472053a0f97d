/* Keeps a node's inventory in step with its cards, and tells the kubelet of each change. */
#ifndef TRANCHE_CLI_PLUGIN_HEALTH_H
#define TRANCHE_CLI_PLUGIN_HEALTH_H

#include "cli/plugin/node.h"
#include "report/card_reader.h"

struct health {
    struct node *node;
    struct card_reader *reader;
    struct event *clock;
    struct event *answers;
    int64_t asked_ns; /* 0 while no reading is under way */
    bool told_of_silence;
    size_t chosen_count; /* by --gpu, whose indices count only at the start */
    char chosen_uuids[NVML_MOST_CARDS][NVML_TEXT_BYTES];
    size_t told_count;
    bool told_unhealthy[NVML_MOST_CARDS]; /* by a card's place in the inventory */
};

/* Takes a zeroed one. If the first reading leaves nothing to offer, the node fails. */
bool health_start(struct health *health, struct node *node, struct error *error);

/* False if a thread is still inside NVML. */
bool health_stop(struct health *health);

#endif
