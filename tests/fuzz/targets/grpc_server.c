/* What a client sends to the device plugin. A method is called just when one valid message came. */
#include "cluster/grpc/peer.h"
#include "frames.h"
#include "fuzz.h"
#include "kubelet.pb-c.h"

static enum grpc_status echo(void *data, const ProtobufCMessage *request, struct evbuffer *body,
                             struct error *error)
{
    (void)error;
    const Kubelet__Nothing nothing = KUBELET__NOTHING__INIT;
    ++*(size_t *)data;
    EXPECT(message_add(body, request ? request : &nothing.base));
    return GRPC_OK;
}

static const struct grpc_method methods[] = {
    {"/echo", &kubelet__choice_by_container__descriptor, echo, false},
    {"/watch", &kubelet__nothing__descriptor, echo, true},
    {0}};

static bool add_request(struct evbuffer *out, const uint8_t *data, size_t bytes, bool *valid)
{
    static const char *const headers[] = {
        ":method",   "POST",         ":scheme",         "http", ":path", "/echo", ":authority",
        "localhost", "content-type", GRPC_CONTENT_TYPE, NULL};
    evbuffer_add(out, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN);
    frames_add(out, NGHTTP2_SETTINGS, 0, "", 0);
    if (data[0] % FRAMING_COUNT != FRAMING_NONE)
        frames_add_headers(out, 0, headers);
    bool is_body = frames_add_input(out, data, bytes, methods[0].request_type, valid);
    if (is_body)
        frames_add(out, NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM, "", 0);
    return is_body;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static struct event_base *base;
    struct bufferevent *ends[2];
    size_t calls = 0;
    bool valid = false;
    base = base ? base : event_base_new();
    if (!bytes)
        return 0;
    EXPECT(bufferevent_pair_new(base, 0, ends) == 0);
    struct peer peer = {.channel.socket = ends[0], .methods = methods, .data = &calls};
    EXPECT(peer_begin(&peer) && channel_pump(&peer.channel));
    bool is_body = add_request(bufferevent_get_output(ends[1]), data, bytes, &valid);
    bool goes_on = channel_pump(&peer.channel);
    EXPECT(!is_body || (goes_on && calls == valid && peer_held_bytes(&peer) == 0));
    EXPECT(peer_held_bytes(&peer) <= bytes + (size_t)PEER_MOST_CALLS * 5);
    if (goes_on) {
        peer_announce(&peer);
        peer_expire(&peer, INT64_MAX);
        channel_pump(&peer.channel);
    }
    peer_end(&peer);
    bufferevent_free(ends[1]);
    event_base_loop(base, EVLOOP_NONBLOCK);
    return 0;
}
