/* What a kubelet answers. A call ends once, with the answer just when that was one valid message,
 * and otherwise with a cause. */
#include "cluster/grpc/channel.h"
#include "cluster/grpc/client.h"
#include "frames.h"
#include "fuzz.h"
#include "kubelet.pb-c.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static char path[PATH_MAX];

struct outcome {
    size_t ends;
    bool answered;
};

static void on_done(ProtobufCMessage *answer, const struct error *cause, void *data)
{
    struct outcome *outcome = data;
    struct error error = *cause;
    outcome->ends++;
    outcome->answered = fuzz_verdict(answer != NULL, &error, path);
    message_free(answer);
}

static bool send_answer(int fd, const uint8_t *data, size_t bytes, bool *valid)
{
    static const char *const headers[] = {":status", "200", "content-type", GRPC_CONTENT_TYPE,
                                          NULL};
    static const char *const trailers[] = {"grpc-status", "0", NULL};
    struct evbuffer *out = evbuffer_new();
    frames_add(out, NGHTTP2_SETTINGS, 0, "", 0);
    if (data[0] % FRAMING_COUNT != FRAMING_NONE)
        frames_add_headers(out, 0, headers);
    bool is_body = frames_add_input(out, data, bytes, &kubelet__pod_list__descriptor, valid);
    if (is_body)
        frames_add_headers(out, NGHTTP2_FLAG_END_STREAM, trailers);
    size_t length = evbuffer_get_length(out);
    EXPECT(write(fd, evbuffer_pullup(out, -1), length) == (ssize_t)length);
    shutdown(fd, SHUT_WR);
    evbuffer_free(out);
    return is_body;
}

static void expect_text_survives(const uint8_t *data, size_t bytes)
{
    struct error sent = {""};
    struct error got;
    memcpy(sent.text, data, min_u64(bytes, sizeof sent.text - 1));
    struct status_text encoded = status_text_encode(&sent);
    fuzz_expect_printable(encoded.text);
    status_text_decode((const uint8_t *)encoded.text, strlen(encoded.text), &got);
    EXPECT(strcmp(sent.text, got.text) == 0);
    status_text_decode(data, bytes, &got);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static struct event_base *base;
    static int listener;
    struct error error;
    if (!base) {
        (void)signal(SIGPIPE, SIG_IGN);
        (void)snprintf(path, sizeof path, "%s/kubelet", fuzz_directory());
        EXPECT((base = event_base_new()) && (listener = channel_listen(path, &error)) >= 0);
    }
    if (!bytes)
        return 0;
    const Kubelet__Nothing nothing = KUBELET__NOTHING__INIT;
    struct outcome outcome = {0};
    struct grpc_question question = {
        path,    "/list", &nothing.base, &kubelet__pod_list__descriptor, 3600 * SECOND_NS,
        on_done, &outcome};
    EXPECT(grpc_call_start(base, &question, &error));
    int fd = accept(listener, NULL, NULL);
    bool valid = false;
    bool is_body = send_answer(fd, data, bytes, &valid);
    event_base_dispatch(base);
    close(fd);
    EXPECT(outcome.ends == 1 && (!is_body || outcome.answered == valid));
    expect_text_survives(data, bytes);
    return 0;
}
