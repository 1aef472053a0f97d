/* A gRPC server for a few local clients. Whatever they send, and however slowly they read, its
 * memory is bounded. */
#ifndef TRANCHE_CLUSTER_GRPC_SERVER_H
#define TRANCHE_CLUSTER_GRPC_SERVER_H

#include "cluster/grpc/message.h"

#include <event2/event.h>

struct grpc_method {
    const char *path; /* "/package.Service/Method"; NULL ends a table */
    const ProtobufCMessageDescriptor *request_type;

    /* Gives its answer to message_add, or returns a refusal and sets the error. */
    enum grpc_status (*answer)(void *data, const ProtobufCMessage *request, struct evbuffer *body,
                               struct error *error);

    /* The call stays open, and is answered again, with no request, after grpc_server_announce. */
    bool is_watch;
};

struct grpc_server;

/* NULL when memory runs out. */
struct grpc_server *grpc_server_open(struct event_base *base, const struct grpc_method *methods,
                                     void *data);

/* Takes over a listening socket, in place of the last. Connections stay. */
bool grpc_server_accept_from(struct grpc_server *server, int fd);

/* A watcher that is behind gets only the latest state. Not for a method to call. */
void grpc_server_announce(struct grpc_server *server);

bool grpc_server_is_watched(const struct grpc_server *server);

/* Takes NULL too. */
void grpc_server_close(struct grpc_server *server);

#endif
