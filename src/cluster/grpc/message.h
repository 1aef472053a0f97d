/* gRPC's messages and statuses, as both ends of a call see them. */
#ifndef TRANCHE_CLUSTER_GRPC_MESSAGE_H
#define TRANCHE_CLUSTER_GRPC_MESSAGE_H

#include "base/error.h"

#include <event2/buffer.h>
#include <protobuf-c/protobuf-c.h>

#define GRPC_CONTENT_TYPE "application/grpc"

enum grpc_status {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_INTERNAL = 13
};

/* False when memory runs out. */
bool message_add(struct evbuffer *body, const ProtobufCMessage *message);

/* Of a body that is still arriving: whether it can yet become one message of at most that size. */
enum grpc_status message_check(struct evbuffer *body, size_t most_bytes, struct error *error);

/* Takes a whole body's one message, for message_free. Unpacked, it may be a few times as large. */
enum grpc_status message_take(struct evbuffer *body, const ProtobufCMessageDescriptor *type,
                              size_t most_bytes, ProtobufCMessage **message, struct error *error);

/* Takes NULL too. */
void message_free(ProtobufCMessage *message);

/* The text of a status travels percent-encoded. */
struct status_text {
    char text[3 * sizeof(struct error)];
};

struct status_text status_text_encode(const struct error *error);
void status_text_decode(const uint8_t *text, size_t bytes, struct error *error);

#endif
