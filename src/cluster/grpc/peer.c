#include "cluster/grpc/peer.h"

#include "base/clock.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>

#define MOST_REQUEST_BYTES MIB_BYTES
#define REQUEST_PATIENCE_NS (3 * SECOND_NS)

struct served_call {
    int32_t id;
    int64_t began_ns;
    const struct grpc_method *method;
    struct quoted path;
    bool is_post;
    bool is_grpc;
    bool answered;
    bool watching;
    bool stale;            /* a watch that has not been given the latest state */
    struct evbuffer *body; /* the request, and then the answer */
};

static void free_call(struct served_call **place)
{
    evbuffer_free((*place)->body);
    free(*place);
    *place = NULL;
}

/* The id 0, which no stream has, finds a free place. */
static struct served_call **place_of(struct peer *peer, int32_t id)
{
    for (size_t i = 0; i < PEER_MOST_CALLS; i++) {
        if ((peer->calls[i] ? peer->calls[i]->id : 0) == id)
            return &peer->calls[i];
    }
    return NULL;
}

static struct served_call *unanswered(struct peer *peer, int32_t id)
{
    struct served_call **place = place_of(peer, id);
    return place && *place && !(*place)->answered ? *place : NULL;
}

static const char *http_status(const struct served_call *call)
{
    if (!call->is_post)
        return "405";
    return call->is_grpc ? "200" : "415";
}

static int refuse(struct peer *peer, struct served_call *call, enum grpc_status status,
                  const struct error *error)
{
    char code[12];
    (void)snprintf(code, sizeof code, "%d", status);
    struct status_text text = status_text_encode(error);
    const nghttp2_nv headers[] = {header(":status", http_status(call)),
                                  header("content-type", GRPC_CONTENT_TYPE),
                                  header("grpc-accept-encoding", "identity"),
                                  header("grpc-status", code), header("grpc-message", text.text)};
    call->answered = true;
    evbuffer_drain(call->body, evbuffer_get_length(call->body));
    return nghttp2_submit_response(peer->channel.session, call->id, headers, COUNT_OF(headers),
                                   NULL);
}

static ssize_t give_answer(nghttp2_session *session, int32_t id, uint8_t *room, size_t bytes,
                           uint32_t *flags, nghttp2_data_source *source, void *data)
{
    struct peer *peer = data;
    struct served_call *call = source->ptr;
    struct error error;
    if (call->watching && !evbuffer_get_length(call->body)) {
        if (!call->stale)
            return NGHTTP2_ERR_DEFERRED;
        call->stale = false;
        if (call->method->answer(peer->data, NULL, call->body, &error) != GRPC_OK)
            return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    int given = evbuffer_remove(call->body, room, bytes);
    if (!call->watching && !evbuffer_get_length(call->body)) {
        const nghttp2_nv trailer = header("grpc-status", "0");
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        if (nghttp2_submit_trailer(session, id, &trailer, 1) != 0)
            return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return given < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : given;
}

static int answer(struct peer *peer, struct served_call *call)
{
    struct error error;
    ProtobufCMessage *request;
    const struct grpc_method *method = call->method;
    enum grpc_status status =
        message_take(call->body, method->request_type, MOST_REQUEST_BYTES, &request, &error);
    /* A watch is answered as it is sent, so that many at once cannot each hold an answer. */
    if (status == GRPC_OK && !method->is_watch)
        status = method->answer(peer->data, request, call->body, &error);
    message_free(request);
    if (status != GRPC_OK)
        return refuse(peer, call, status, &error);
    call->answered = true;
    call->watching = call->stale = method->is_watch;
    const nghttp2_nv headers[] = {header(":status", "200"),
                                  header("content-type", GRPC_CONTENT_TYPE)};
    nghttp2_data_provider body = {{.ptr = call}, give_answer};
    return nghttp2_submit_response(peer->channel.session, call->id, headers, COUNT_OF(headers),
                                   &body);
}

static int on_begin(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)session;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    struct served_call **place = place_of(data, 0);
    struct served_call *call = place ? calloc(1, sizeof *call) : NULL;
    if (!call || !(call->body = evbuffer_new())) {
        free(call);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    call->id = frame->hd.stream_id;
    call->began_ns = clock_now_ns();
    *place = call;
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_bytes, const uint8_t *value, size_t value_bytes, uint8_t flags,
                     void *data)
{
    (void)session, (void)name_bytes, (void)value_bytes, (void)flags;
    struct peer *peer = data;
    struct served_call *call = unanswered(peer, frame->hd.stream_id);
    if (call && header_is(name, ":method")) {
        call->is_post = header_is(value, "POST");
    } else if (call && header_is(name, "content-type")) {
        call->is_grpc =
            header_is(value, GRPC_CONTENT_TYPE) || header_is(value, GRPC_CONTENT_TYPE "+proto");
    } else if (call && header_is(name, ":path")) {
        call->path = quote((const char *)value);
        for (const struct grpc_method *method = peer->methods; method->path; method++)
            call->method = header_is(value, method->path) ? method : call->method;
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *chunk,
                   size_t bytes, void *data)
{
    (void)session, (void)flags;
    struct served_call *call = unanswered(data, id);
    if (!call)
        return 0;
    if (evbuffer_add(call->body, chunk, bytes) != 0)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    struct error error;
    enum grpc_status status = message_check(call->body, MOST_REQUEST_BYTES, &error);
    return status == GRPC_OK ? 0 : refuse(data, call, status, &error);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)session;
    struct served_call *call = unanswered(data, frame->hd.stream_id);
    if (!call || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    struct error error;
    if (!call->is_post || !call->is_grpc) {
        fail(&error, "this is not gRPC, which is a POST of " GRPC_CONTENT_TYPE);
        return refuse(data, call, GRPC_INTERNAL, &error);
    }
    if (!call->method) {
        fail(&error, "there is no method %s", call->path.text);
        return refuse(data, call, GRPC_UNIMPLEMENTED, &error);
    }
    return frame->hd.flags & NGHTTP2_FLAG_END_STREAM ? answer(data, call) : 0;
}

/* After an early refusal, this tells the client to stop sending, and frees the call's place. */
static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)data;
    int32_t id = frame->hd.stream_id;
    if (frame->hd.type != NGHTTP2_HEADERS || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM) ||
        nghttp2_session_get_stream_remote_close(session, id) != 0)
        return 0;
    return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *data)
{
    (void)session, (void)code;
    struct served_call **place = place_of(data, id);
    if (place && *place)
        free_call(place);
    return 0;
}

bool peer_begin(struct peer *peer)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    bool begun =
        nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;
    if (begun) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
        nghttp2_option_set_no_closed_streams(options, 1);
        begun = nghttp2_session_server_new2(&peer->channel.session, callbacks, peer, options) == 0;
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, PEER_MOST_CALLS};
    return begun && nghttp2_submit_settings(peer->channel.session, 0, &limit, 1) == 0;
}

void peer_announce(struct peer *peer)
{
    for (size_t i = 0; i < PEER_MOST_CALLS; i++) {
        struct served_call *call = peer->calls[i];
        if (call && call->watching) {
            call->stale = true;
            (void)nghttp2_session_resume_data(peer->channel.session, call->id);
        }
    }
}

void peer_expire(struct peer *peer, int64_t now_ns)
{
    for (size_t i = 0; i < PEER_MOST_CALLS; i++) {
        struct served_call *call = peer->calls[i];
        if (call && !call->answered && now_ns - call->began_ns > REQUEST_PATIENCE_NS)
            (void)refuse(peer, call, GRPC_DEADLINE_EXCEEDED,
                         &(struct error){"the request took too long to arrive"});
    }
}

bool peer_is_watching(const struct peer *peer)
{
    for (size_t i = 0; i < PEER_MOST_CALLS; i++) {
        if (peer->calls[i] && peer->calls[i]->watching)
            return true;
    }
    return false;
}

size_t peer_held_bytes(const struct peer *peer)
{
    size_t bytes = 0;
    for (size_t i = 0; i < PEER_MOST_CALLS; i++)
        bytes += peer->calls[i] ? evbuffer_get_length(peer->calls[i]->body) : 0;
    return bytes;
}

void peer_end(struct peer *peer)
{
    channel_close(&peer->channel);
    for (size_t i = 0; i < PEER_MOST_CALLS; i++) {
        if (peer->calls[i])
            free_call(&peer->calls[i]);
    }
}
