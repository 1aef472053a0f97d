#include "cluster/grpc/client.h"

#include "base/units.h"
#include "cluster/grpc/channel.h"
#include "cluster/timer.h"

#include <stdlib.h>
#include <unistd.h>

#define MOST_ANSWER_BYTES (4 * MIB_BYTES)

struct grpc_call {
    struct grpc_question question;
    struct channel channel;
    struct event *deadline;
    struct evbuffer *request;
    struct evbuffer *answer;
    bool ended;
    bool has_status;
    bool succeeded;
    struct error status_text;
    struct error fault; /* in the answer; empty for none */
};

void grpc_call_cancel(struct grpc_call *call)
{
    if (!call)
        return;
    channel_close(&call->channel);
    timer_free(call->deadline);
    if (call->request)
        evbuffer_free(call->request);
    if (call->answer)
        evbuffer_free(call->answer);
    free(call);
}

static ProtobufCMessage *take_answer(struct grpc_call *call, struct error *error)
{
    const char *path = call->question.socket_path;
    ProtobufCMessage *answer = NULL;
    if (call->succeeded && !call->fault.text[0])
        message_take(call->answer, call->question.answer_type, MOST_ANSWER_BYTES, &answer,
                     &call->fault);
    if (call->fault.text[0])
        fail(error, "cannot use the answer from %s: %s", path, call->fault.text);
    else if (!call->has_status)
        fail(error, "no gRPC answer came from %s", path);
    else if (!call->succeeded)
        fail(error, "%s refused: %s", path,
             call->status_text.text[0] ? call->status_text.text : "it gave no reason");
    return answer;
}

static void finish(struct grpc_call *call)
{
    struct grpc_question question = call->question;
    struct error cause = {""};
    ProtobufCMessage *answer = take_answer(call, &cause);
    grpc_call_cancel(call);
    question.done(answer, &cause, question.data);
}

static void on_traffic(struct bufferevent *socket, void *data)
{
    (void)socket;
    struct grpc_call *call = data;
    if (!channel_pump(&call->channel) || call->ended || call->fault.text[0])
        finish(call);
}

static void on_hang_up(struct bufferevent *socket, short what, void *data)
{
    (void)socket;
    (void)what;
    finish(data);
}

static void on_deadline(evutil_socket_t fd, short what, void *data)
{
    (void)fd;
    (void)what;
    finish(data);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_bytes, const uint8_t *value, size_t value_bytes, uint8_t flags,
                     void *data)
{
    (void)session, (void)frame, (void)name_bytes, (void)flags;
    struct grpc_call *call = data;
    if (header_is(name, "grpc-status")) {
        call->has_status = true;
        call->succeeded = header_is(value, "0");
    } else if (header_is(name, "grpc-message")) {
        status_text_decode(value, value_bytes, &call->status_text);
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *chunk,
                   size_t bytes, void *data)
{
    (void)session, (void)flags, (void)id;
    struct grpc_call *call = data;
    if (evbuffer_add(call->answer, chunk, bytes) != 0)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    message_check(call->answer, MOST_ANSWER_BYTES, &call->fault);
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t code, void *data)
{
    (void)session, (void)id, (void)code;
    ((struct grpc_call *)data)->ended = true;
    return 0;
}

static ssize_t give_request(nghttp2_session *session, int32_t id, uint8_t *room, size_t bytes,
                            uint32_t *flags, nghttp2_data_source *source, void *data)
{
    (void)session, (void)id, (void)data;
    int given = evbuffer_remove(source->ptr, room, bytes);
    if (!evbuffer_get_length(source->ptr))
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return given < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : given;
}

static bool open_session(struct grpc_call *call)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return false;
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    int result = nghttp2_session_client_new(&call->channel.session, callbacks, call);
    nghttp2_session_callbacks_del(callbacks);
    return result == 0;
}

static bool submit(struct grpc_call *call)
{
    nghttp2_session *session = call->channel.session;
    const nghttp2_settings_entry no_push = {NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", "http"),
        header(":path", call->question.method),
        header(":authority", "localhost"),
        header("te", "trailers"),
        header("content-type", GRPC_CONTENT_TYPE),
        header("user-agent", "tranche/" TRANCHE_VERSION),
    };
    nghttp2_data_provider body = {{.ptr = call->request}, give_request};
    return message_add(call->request, call->question.request) &&
           nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &no_push, 1) == 0 &&
           nghttp2_submit_request(session, NULL, headers, COUNT_OF(headers), &body, NULL) > 0;
}

struct grpc_call *grpc_call_start(struct event_base *base, const struct grpc_question *question,
                                  struct error *error)
{
    int fd = channel_connect(question->socket_path, error);
    if (fd < 0)
        return NULL;
    struct grpc_call *call = calloc(1, sizeof *call);
    if (call && (call->channel.socket = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE))) {
        call->question = *question;
        bufferevent_setcb(call->channel.socket, on_traffic, on_traffic, on_hang_up, call);
        if ((call->deadline = timer_every(base, question->patience_ns, on_deadline, call)) &&
            (call->request = evbuffer_new()) && (call->answer = evbuffer_new()) &&
            open_session(call) && submit(call) && channel_pump(&call->channel))
            return call;
    } else {
        close(fd);
    }
    grpc_call_cancel(call);
    fail(error, "out of memory");
    return NULL;
}
