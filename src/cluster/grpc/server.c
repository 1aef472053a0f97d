#include "cluster/grpc/server.h"

#include "base/clock.h"
#include "cluster/grpc/peer.h"
#include "cluster/timer.h"

#include <event2/listener.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_HELD_BYTES (3 * MIB_BYTES)
#define TICK_NS (500 * MILLISECOND_NS)

enum {
    MOST_PEERS = 16
};

struct grpc_server {
    struct event_base *base;
    const struct grpc_method *methods;
    void *data;
    struct evconnlistener *listener;
    struct event *clock;
    struct peer peers[MOST_PEERS];
};

static void drop_greediest(struct grpc_server *server)
{
    for (;;) {
        size_t total_bytes = 0;
        struct peer *greediest = server->peers;
        for (struct peer *peer = server->peers; peer < server->peers + MOST_PEERS; peer++) {
            total_bytes += peer_held_bytes(peer);
            if (peer_held_bytes(peer) > peer_held_bytes(greediest))
                greediest = peer;
        }
        if (total_bytes <= MOST_HELD_BYTES)
            return;
        peer_end(greediest);
    }
}

static void pump(struct peer *peer)
{
    if (!peer->channel.socket)
        return;
    if (!channel_pump(&peer->channel))
        peer_end(peer);
    drop_greediest(peer->server);
}

static void on_traffic(struct bufferevent *socket, void *data)
{
    (void)socket;
    struct peer *peer = data;
    peer->active_ns = clock_now_ns();
    pump(peer);
}

static void on_departure(struct bufferevent *socket, short what, void *data)
{
    (void)socket, (void)what;
    peer_end(data);
}

/* A newcomer may be the kubelet, so it always gets a place: a free one, or that of the client that
 * has been quiet for longest. Watchers go last. */
static struct peer *make_room(struct grpc_server *server)
{
    struct peer *chosen = server->peers;
    for (struct peer *peer = server->peers; peer < server->peers + MOST_PEERS; peer++) {
        if (!peer->channel.socket)
            return peer;
        bool alike = peer_is_watching(peer) == peer_is_watching(chosen);
        if (alike ? peer->active_ns < chosen->active_ns : peer_is_watching(chosen))
            chosen = peer;
    }
    peer_end(chosen);
    return chosen;
}

static void on_arrival(struct evconnlistener *listener, evutil_socket_t fd,
                       struct sockaddr *address, int address_bytes, void *data)
{
    (void)listener, (void)address, (void)address_bytes;
    struct grpc_server *server = data;
    struct peer *peer = make_room(server);
    *peer = (struct peer){.server = server, .methods = server->methods, .data = server->data};
    peer->channel.socket = bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE);
    if (!peer->channel.socket) {
        close(fd);
    } else if (peer_begin(peer)) {
        bufferevent_setcb(peer->channel.socket, on_traffic, on_traffic, on_departure, peer);
        on_traffic(peer->channel.socket, peer);
    } else {
        peer_end(peer);
    }
}

/* With no descriptor to spare, the loop would spin. The clock tries again. */
static void on_accept_failure(struct evconnlistener *listener, void *data)
{
    (void)data;
    evconnlistener_disable(listener);
}

static void on_clock(evutil_socket_t fd, short what, void *data)
{
    (void)fd, (void)what;
    struct grpc_server *server = data;
    if (server->listener)
        evconnlistener_enable(server->listener);
    for (size_t i = 0; i < MOST_PEERS; i++) {
        peer_expire(&server->peers[i], clock_now_ns());
        pump(&server->peers[i]);
    }
}

struct grpc_server *grpc_server_open(struct event_base *base, const struct grpc_method *methods,
                                     void *data)
{
    struct grpc_server *server = calloc(1, sizeof *server);
    if (!server)
        return NULL;
    *server = (struct grpc_server){.base = base, .methods = methods, .data = data};
    if ((server->clock = timer_every(base, TICK_NS, on_clock, server)))
        return server;
    free(server);
    return NULL;
}

bool grpc_server_accept_from(struct grpc_server *server, int fd)
{
    if (server->listener)
        evconnlistener_free(server->listener);
    server->listener = evconnlistener_new(server->base, on_arrival, server,
                                          LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (server->listener)
        evconnlistener_set_error_cb(server->listener, on_accept_failure);
    else
        close(fd);
    return server->listener != NULL;
}

void grpc_server_announce(struct grpc_server *server)
{
    for (size_t i = 0; i < MOST_PEERS; i++) {
        peer_announce(&server->peers[i]);
        pump(&server->peers[i]);
    }
}

bool grpc_server_is_watched(const struct grpc_server *server)
{
    for (size_t i = 0; i < MOST_PEERS; i++) {
        if (peer_is_watching(&server->peers[i]))
            return true;
    }
    return false;
}

void grpc_server_close(struct grpc_server *server)
{
    if (!server)
        return;
    for (size_t i = 0; i < MOST_PEERS; i++)
        peer_end(&server->peers[i]);
    if (server->listener)
        evconnlistener_free(server->listener);
    timer_free(server->clock);
    free(server);
}
