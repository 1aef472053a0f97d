#include "cli/plugin/registrar.h"

#include "base/clock.h"
#include "cli/plugin/service.h"
#include "cluster/grpc/channel.h"
#include "cluster/timer.h"

#include <errno.h>
#include <unistd.h>

#define TICK_NS (100 * MILLISECOND_NS)
#define MOST_BACKOFF_NS (5 * SECOND_NS)
#define PATIENCE_NS (15 * SECOND_NS)
/* A kubelet that has dropped its watch never comes back by itself. */
#define MOST_UNWATCHED_NS (3 * SECOND_NS)

/* A new file may get the number of the one before it. */
static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool has_socket(const struct registrar *registrar)
{
    struct stat now;
    return stat(registrar->node->settings->own_socket, &now) == 0 &&
           is_same_file(&now, &registrar->own_socket);
}

bool registrar_check_alone(const char *socket_path, struct error *error)
{
    struct error cause;
    int fd = channel_connect(socket_path, &cause);
    if (fd < 0 && errno != EAGAIN)
        return true;
    if (fd >= 0)
        close(fd);
    return fail(error,
                "another device plugin is running on %s; stop it, or give this one another "
                "--resource",
                socket_path);
}

static void start_afresh(struct registrar *registrar)
{
    grpc_call_cancel(registrar->call);
    registrar->call = NULL;
    registrar->due_ns = 0;
    registrar->backoff_ns = 0;
}

/* The directory is the kubelet's to make, so we wait for it. Other failures will not pass. */
static bool make_socket(struct registrar *registrar)
{
    struct node *node = registrar->node;
    const char *path = node->settings->own_socket;
    struct error error;
    if (!registrar_check_alone(path, &error)) {
        node_fail(node, &error);
        return false;
    }
    (void)unlink(path);
    int fd = channel_listen(path, &error);
    if (fd < 0 && errno == ENOENT) {
        trouble_note(&registrar->trouble, &error);
    } else if (fd < 0) {
        node_fail(node, &error);
    } else if (grpc_server_accept_from(node->server, fd) && !stat(path, &registrar->own_socket)) {
        start_afresh(registrar);
        return true;
    }
    return false;
}

static void back_off(struct registrar *registrar, const struct error *cause)
{
    trouble_note(&registrar->trouble, cause);
    registrar->backoff_ns = clamp_i64(2 * registrar->backoff_ns, TICK_NS, MOST_BACKOFF_NS);
    registrar->due_ns = clock_now_ns() + registrar->backoff_ns;
}

static void on_registered(ProtobufCMessage *answer, const struct error *cause, void *data)
{
    struct registrar *registrar = data;
    registrar->call = NULL;
    if (!answer) {
        back_off(registrar, cause);
        return;
    }
    message_free(answer);
    trouble_note(&registrar->trouble, NULL);
    notice(LOG_INFO, "registered %s with the kubelet", registrar->node->offer->resource);
    registrar->backoff_ns = 0;
    registrar->due_ns = clock_now_ns() + MOST_UNWATCHED_NS;
}

/* The kubelet calls us before it answers, so this cannot wait. */
static void register_plugin(struct registrar *registrar)
{
    const struct plugin_settings *settings = registrar->node->settings;
    Kubelet__Options options = service_options();
    Kubelet__Registration request = KUBELET__REGISTRATION__INIT;
    request.version = "v1beta1";
    request.socket_name = strrchr(settings->own_socket, '/') + 1;
    request.resource = (char *)settings->offer.resource;
    request.options = &options;
    struct grpc_question question = {.socket_path = settings->kubelet_socket,
                                     .method = "/v1beta1.Registration/Register",
                                     .request = &request.base,
                                     .answer_type = &kubelet__nothing__descriptor,
                                     .patience_ns = PATIENCE_NS,
                                     .done = on_registered,
                                     .data = registrar};
    struct error error;
    if (!(registrar->call = grpc_call_start(registrar->node->base, &question, &error)))
        back_off(registrar, &error);
}

static void on_clock(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    struct registrar *registrar = data;
    const struct node *node = registrar->node;
    if (!node->inventory.count || (!has_socket(registrar) && !make_socket(registrar)))
        return;
    struct stat kubelet;
    if (stat(node->settings->kubelet_socket, &kubelet) != 0) {
        struct error cause;
        fail(&cause, "cannot find %s: %m", node->settings->kubelet_socket);
        trouble_note(&registrar->trouble, &cause);
        return;
    }
    if (!is_same_file(&kubelet, &registrar->kubelet_socket)) {
        registrar->kubelet_socket = kubelet;
        start_afresh(registrar);
    }
    if (registrar->due_ns && !registrar->backoff_ns && grpc_server_is_watched(node->server))
        registrar->due_ns = clock_now_ns() + MOST_UNWATCHED_NS;
    if (!registrar->call && clock_now_ns() >= registrar->due_ns)
        register_plugin(registrar);
}

bool registrar_start(struct registrar *registrar, struct node *node)
{
    registrar->node = node;
    registrar->trouble.effect = "waiting for the kubelet";
    registrar->trouble.recovery = "the kubelet has answered";
    return (registrar->clock = timer_every(node->base, TICK_NS, on_clock, registrar));
}

void registrar_stop(struct registrar *registrar)
{
    grpc_call_cancel(registrar->call);
    timer_free(registrar->clock);
    if (registrar->node && has_socket(registrar))
        (void)unlink(registrar->node->settings->own_socket);
}
