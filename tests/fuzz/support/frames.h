/* The other end of a gRPC call, written as bare HTTP/2 frames. */
#ifndef TRANCHE_TESTS_FUZZ_FRAMES_H
#define TRANCHE_TESTS_FUZZ_FRAMES_H

#include "cluster/grpc/message.h"

/* An input's first byte says what the rest is. */
enum framing {
    FRAMING_NONE,    /* frames of its own */
    FRAMING_HEADERS, /* the same, after good headers */
    FRAMING_BODY,    /* the body of a good call */
    FRAMING_MESSAGE, /* the same, less the message's prefix */
    FRAMING_COUNT
};

void frames_add(struct evbuffer *out, uint8_t type, uint8_t flags, const void *payload,
                size_t bytes);

/* Names and values in turn, up to a NULL. */
void frames_add_headers(struct evbuffer *out, uint8_t flags, const char *const *texts);

/* Adds the input after its first byte, which also says how to cut a body into frames. Returns
 * whether it was a body, and if so sets *valid to whether that is one message of the type. */
bool frames_add_input(struct evbuffer *out, const uint8_t *data, size_t bytes,
                      const ProtobufCMessageDescriptor *type, bool *valid);

#endif
