/* Holds a node's book against the kubelet's list of pods, at each interval. */
#ifndef TRANCHE_CLI_PLUGIN_TALLY_H
#define TRANCHE_CLI_PLUGIN_TALLY_H

#include "cli/exporter/notice.h"
#include "cli/plugin/node.h"
#include "cluster/grpc/client.h"

struct tally {
    struct node *node;
    struct event *clock;
    struct grpc_call *call;
    int64_t asked_ns;
    struct trouble listing;
    struct trouble filing;
};

/* Takes a zeroed one. False when memory runs out. */
bool tally_start(struct tally *tally, struct node *node);
void tally_stop(struct tally *tally);

#endif
