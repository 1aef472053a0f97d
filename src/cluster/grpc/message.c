#include "cluster/grpc/message.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PREFIX_BYTES = 5, /* a flag for compression, and the length */
    MOST_GROWTH = 6,
    ALLOCATION_OVERHEAD_BYTES = 16
};

bool message_add(struct evbuffer *body, const ProtobufCMessage *message)
{
    size_t bytes = protobuf_c_message_get_packed_size(message);
    struct evbuffer_iovec room;
    if (evbuffer_reserve_space(body, (ev_ssize_t)(PREFIX_BYTES + bytes), &room, 1) != 1)
        return false;
    uint8_t *frame = room.iov_base;
    uint32_t length = htonl((uint32_t)bytes);
    frame[0] = 0;
    memcpy(frame + 1, &length, sizeof length);
    room.iov_len = PREFIX_BYTES + protobuf_c_message_pack(message, frame + PREFIX_BYTES);
    return evbuffer_commit_space(body, &room, 1) == 0;
}

static bool read_prefix(struct evbuffer *body, uint8_t *flag, size_t *bytes)
{
    uint8_t prefix[PREFIX_BYTES];
    uint32_t length;
    if (evbuffer_copyout(body, prefix, sizeof prefix) != PREFIX_BYTES)
        return false;
    memcpy(&length, prefix + 1, sizeof length);
    *flag = prefix[0];
    *bytes = ntohl(length);
    return true;
}

enum grpc_status message_check(struct evbuffer *body, size_t most_bytes, struct error *error)
{
    uint8_t flag;
    size_t bytes;
    if (!read_prefix(body, &flag, &bytes))
        return GRPC_OK;
    if (flag == 1) {
        fail(error, "the message is compressed; send it as it is");
        return GRPC_UNIMPLEMENTED;
    }
    if (flag == 0 && bytes > most_bytes) {
        fail(error, "the message has %zu bytes, and the limit is %zu", bytes, most_bytes);
        return GRPC_RESOURCE_EXHAUSTED;
    }
    if (flag == 0 && evbuffer_get_length(body) <= PREFIX_BYTES + bytes)
        return GRPC_OK;
    fail(error, "the body is not one gRPC message");
    return GRPC_INTERNAL;
}

/* Two bytes on the wire can ask for a hundred in memory. */
struct allowance {
    size_t left_bytes;
    bool spent;
};

static void *allocate_within(void *data, size_t bytes)
{
    struct allowance *allowance = data;
    allowance->spent |= bytes + ALLOCATION_OVERHEAD_BYTES > allowance->left_bytes;
    if (allowance->spent)
        return NULL;
    allowance->left_bytes -= bytes + ALLOCATION_OVERHEAD_BYTES;
    return malloc(bytes);
}

static void release(void *data, void *memory)
{
    (void)data;
    free(memory);
}

enum grpc_status message_take(struct evbuffer *body, const ProtobufCMessageDescriptor *type,
                              size_t most_bytes, ProtobufCMessage **message, struct error *error)
{
    uint8_t flag;
    size_t bytes;
    *message = NULL;
    if (!read_prefix(body, &flag, &bytes) || evbuffer_get_length(body) != PREFIX_BYTES + bytes) {
        fail(error, "the message is missing or cut short");
        return GRPC_INTERNAL;
    }
    struct allowance allowance = {.left_bytes = MOST_GROWTH * most_bytes};
    ProtobufCAllocator allocator = {allocate_within, release, &allowance};
    const uint8_t *frame = evbuffer_pullup(body, -1);
    if (frame)
        *message = protobuf_c_message_unpack(type, &allocator, bytes, frame + PREFIX_BYTES);
    evbuffer_drain(body, PREFIX_BYTES + bytes);
    if (*message)
        return GRPC_OK;
    if (!frame || allowance.spent) {
        fail(error, "the message would take too much memory");
        return GRPC_RESOURCE_EXHAUSTED;
    }
    fail(error, "the message is not valid protobuf of this method's type");
    return GRPC_INTERNAL;
}

void message_free(ProtobufCMessage *message)
{
    if (message)
        protobuf_c_message_free_unpacked(message, NULL);
}

struct status_text status_text_encode(const struct error *error)
{
    struct status_text encoded = {""};
    char *end = encoded.text;
    for (const unsigned char *at = (const unsigned char *)error->text; *at; at++) {
        if (*at < ' ' || *at > '~' || *at == '%')
            end += snprintf(end, sizeof "%FF", "%%%02X", *at);
        else
            *end++ = (char)*at;
    }
    return encoded;
}

void status_text_decode(const uint8_t *text, size_t bytes, struct error *error)
{
    size_t length = 0;
    for (size_t i = 0; i < bytes && length + 1 < sizeof error->text; i++) {
        uint8_t byte = text[i];
        if (byte == '%' && i + 2 < bytes && isxdigit(text[i + 1]) && isxdigit(text[i + 2])) {
            byte = (uint8_t)strtoul((char[]){(char)text[i + 1], (char)text[i + 2], 0}, NULL, 16);
            i += 2;
        }
        error->text[length++] = (char)byte;
    }
    error->text[length] = '\0';
}
