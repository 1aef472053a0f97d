#include "frames.h"

#include "fuzz.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>

enum {
    PREFIX_BYTES = 5
};

void frames_add(struct evbuffer *out, uint8_t type, uint8_t flags, const void *payload,
                size_t bytes)
{
    uint8_t stream = type != NGHTTP2_SETTINGS;
    uint8_t head[] = {0, (uint8_t)(bytes >> 8), (uint8_t)bytes, type, flags, 0, 0, 0, stream};
    evbuffer_add(out, head, sizeof head);
    evbuffer_add(out, payload, bytes);
}

void frames_add_headers(struct evbuffer *out, uint8_t flags, const char *const *texts)
{
    char block[512];
    char *end = block;
    for (size_t i = 0; texts[i]; i++) {
        if (i % 2 == 0)
            *end++ = 0; /* HPACK's literal with a new name */
        *end++ = (char)strlen(texts[i]);
        end = stpcpy(end, texts[i]);
    }
    frames_add(out, NGHTTP2_HEADERS, flags | NGHTTP2_FLAG_END_HEADERS, block,
               (size_t)(end - block));
}

static bool is_one_message(const uint8_t *body, size_t bytes,
                           const ProtobufCMessageDescriptor *type)
{
    uint32_t length = htonl((uint32_t)(bytes - PREFIX_BYTES));
    if (bytes < PREFIX_BYTES || body[0] || memcmp(body + 1, &length, sizeof length) != 0)
        return false;
    ProtobufCMessage *message =
        protobuf_c_message_unpack(type, NULL, bytes - PREFIX_BYTES, body + PREFIX_BYTES);
    bool valid = message != NULL;
    message_free(message);
    return valid;
}

bool frames_add_input(struct evbuffer *out, const uint8_t *data, size_t bytes,
                      const ProtobufCMessageDescriptor *type, bool *valid)
{
    enum framing framing = data[0] % FRAMING_COUNT;
    size_t step = 1 + (data[0] / FRAMING_COUNT);
    data++, bytes--;
    if (framing < FRAMING_BODY) {
        evbuffer_add(out, data, bytes);
        return false;
    }
    uint8_t *body = calloc(PREFIX_BYTES + bytes, 1);
    EXPECT(body);
    size_t prefix_bytes = framing == FRAMING_MESSAGE ? PREFIX_BYTES : 0;
    memcpy(body + 1, &(uint32_t){htonl((uint32_t)bytes)}, prefix_bytes ? sizeof(uint32_t) : 0);
    memcpy(body + prefix_bytes, data, bytes);
    bytes += prefix_bytes;
    for (size_t at = 0; at < bytes; at += step)
        frames_add(out, NGHTTP2_DATA, 0, body + at, min_u64(step, bytes - at));
    *valid = is_one_message(body, bytes, type);
    free(body);
    return true;
}
