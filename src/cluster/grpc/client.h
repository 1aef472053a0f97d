/* One gRPC call with one answer, on a connection of its own. */
#ifndef TRANCHE_CLUSTER_GRPC_CLIENT_H
#define TRANCHE_CLUSTER_GRPC_CLIENT_H

#include "cluster/grpc/message.h"

#include <event2/event.h>

struct grpc_question {
    const char *socket_path;
    const char *method; /* "/package.Service/Method" */
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *answer_type;
    int64_t patience_ns;

    /* Called once, from the loop, when the call has been freed. It gets an answer that is its own
     * to give to message_free, or NULL and the cause. */
    void (*done)(ProtobufCMessage *answer, const struct error *cause, void *data);
    void *data;
};

struct grpc_call;

/* The socket's path must outlast the call. */
struct grpc_call *grpc_call_start(struct event_base *base, const struct grpc_question *question,
                                  struct error *error);

/* Frees a call that is not done. Takes NULL too. */
void grpc_call_cancel(struct grpc_call *call);

#endif
