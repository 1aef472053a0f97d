/* A running device plugin. One thread serves, and never calls NVML. */
#ifndef TRANCHE_CLI_PLUGIN_NODE_H
#define TRANCHE_CLI_PLUGIN_NODE_H

#include "cli/plugin/settings.h"
#include "cli/run/library.h"
#include "cluster/grpc/server.h"
#include "cluster/plugin/book.h"

struct node {
    const struct plugin_settings *settings;
    const struct offer *offer;
    struct library library;
    struct event_base *base;
    struct grpc_server *server;
    struct inventory inventory; /* empty until the cards have been read */
    struct book book;
    struct error failure; /* why the loop was ended; empty after a signal */
};

/* Until SIGTERM or SIGINT. */
bool node_serve(const struct plugin_settings *settings, bool *driver_is_stuck, struct error *error);

static inline void node_fail(struct node *node, const struct error *cause)
{
    node->failure = *cause;
    event_base_loopbreak(node->base);
}

#endif
