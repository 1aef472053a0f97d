/* One client of a server, and its calls. */
#ifndef TRANCHE_CLUSTER_GRPC_PEER_H
#define TRANCHE_CLUSTER_GRPC_PEER_H

#include "cluster/grpc/channel.h"
#include "cluster/grpc/server.h"

enum {
    PEER_MOST_CALLS = 16
};

struct peer {
    struct channel channel; /* with no socket in a free place */
    struct grpc_server *server;
    const struct grpc_method *methods;
    void *data;
    int64_t active_ns;
    struct served_call *calls[PEER_MOST_CALLS];
};

/* Starts the session, once the rest is filled in. */
bool peer_begin(struct peer *peer);

/* These two leave something to pump. The second refuses requests that are taking too long. */
void peer_announce(struct peer *peer);
void peer_expire(struct peer *peer, int64_t now_ns);

bool peer_is_watching(const struct peer *peer);

/* Of requests that are not whole yet, and answers that have not left. */
size_t peer_held_bytes(const struct peer *peer);

void peer_end(struct peer *peer);

#endif
