#include "cli/exporter/server.h"

#include "base/units.h"
#include "cli/exporter/clients.h"
#include "cli/exporter/notice.h"
#include "cli/exporter/pages.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Of pages that slow readers hold. */
#define MOST_HELD_BYTES (8 * MIB_BYTES)

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum {
    TICKS_PER_SECOND = 20
};

static const int SIGNALS[] = {SIGTERM, SIGINT, SIGQUIT, SIGHUP};

static const char FRONT_PAGE[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Tranche exporter</title>\n"
    "<h1>Tranche exporter</h1>\n"
    "<p><a href=\"metrics\">Metrics</a> of the GPUs and their tenants\n"
    "<p><a href=\"health\">Health</a>\n</html>\n";

struct server {
    struct event_base *base;
    struct evhttp *http;
    struct clients *clients;
    struct evbuffer *body; /* of the reply that is being made */
    struct event *clock;
    unsigned ticks;
    struct event *signals[COUNT_OF(SIGNALS)];
    struct pages pages;
};

struct reply {
    int code;
    const char *type;
    const char *text;        /* or NULL for a page */
    const struct page *page; /* which is in the server's body */
};

static struct reply route(struct server *server, struct evhttp_request *request, const char *path)
{
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        return (struct reply){HTTP_BADMETHOD, PLAIN_TEXT, "Only GET and HEAD are served\n", NULL};
    }
    if (strcmp(path, "/health") == 0)
        return (struct reply){HTTP_OK, PLAIN_TEXT, "OK", NULL};
    if (strcmp(path, "/") == 0)
        return (struct reply){HTTP_OK, "text/html; charset=utf-8", FRONT_PAGE, NULL};
    if (strcmp(path, "/metrics") != 0)
        return (struct reply){HTTP_NOTFOUND, PLAIN_TEXT, "Not found; try /metrics\n", NULL};
    const struct page *page = pages_add_to(&server->pages, server->body);
    if (!page)
        return (struct reply){HTTP_SERVUNAVAIL, PLAIN_TEXT, "Out of memory\n", NULL};
    if (server->pages.held_bytes > MOST_HELD_BYTES)
        clients_drop_slowest(server->clients, page);
    return (struct reply){HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", NULL, page};
}

static void on_request(struct evhttp_request *request, void *data)
{
    struct server *server = data;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    path = path ? path : "";
    struct reply reply = route(server, request, path);
    if (reply.text)
        evbuffer_add(server->body, reply.text, strlen(reply.text));

    char length[24];
    (void)snprintf(length, sizeof length, "%zu", evbuffer_get_length(server->body));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", reply.type);
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    notice(LOG_DEBUG, "%s: %d, %s bytes", path, reply.code, length);
    bool is_head = evhttp_request_get_command(request) == EVHTTP_REQ_HEAD;
    clients_reply(server->clients, request, reply.code, is_head ? NULL : server->body, reply.page);
    evbuffer_drain(server->body, evbuffer_get_length(server->body));
}

static void on_clock(evutil_socket_t fd, short what, void *data)
{
    (void)fd;
    (void)what;
    struct server *server = data;
    server->ticks = (server->ticks + 1) % TICKS_PER_SECOND;
    if (server->ticks == 0)
        collector_tend(server->pages.collector);
    else
        collector_glance(server->pages.collector);
}

static void on_signal(evutil_socket_t number, short what, void *data)
{
    (void)what;
    struct server *server = data;
    if (number == SIGHUP)
        collector_reload(server->pages.collector);
    else
        event_base_loopbreak(server->base);
}

/* Clients decide how often libevent has something to say. */
static void on_libevent_message(int severity, const char *text)
{
    notice(severity == EVENT_LOG_ERR ? LOG_ERROR : LOG_DEBUG, "libevent: %s", text);
}

static bool prepare(struct server *server)
{
    event_set_log_callback(on_libevent_message);
    if (!(server->base = event_base_new()) || !(server->http = evhttp_new(server->base)) ||
        !(server->body = evbuffer_new()))
        return false;
    evhttp_set_allowed_methods(server->http, UINT16_MAX);
    evhttp_set_gencb(server->http, on_request, server);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        server->signals[i] = evsignal_new(server->base, SIGNALS[i], on_signal, server);
        if (!server->signals[i] || evsignal_add(server->signals[i], NULL) != 0)
            return false;
    }
    server->clock = event_new(server->base, -1, EV_PERSIST, on_clock, server);
    struct timeval tick = {.tv_usec = SECOND_NS / MICROSECOND_NS / TICKS_PER_SECOND};
    return server->clock && event_add(server->clock, &tick) == 0;
}

static void dismantle(struct server *server)
{
    if (server->http)
        evhttp_free(server->http);
    clients_close(server->clients);
    if (server->body)
        evbuffer_free(server->body);
    if (server->clock)
        event_free(server->clock);
    for (size_t i = 0; i < COUNT_OF(SIGNALS) && server->signals[i]; i++)
        event_free(server->signals[i]);
    collector_leave(server->pages.collector);
    if (server->base)
        event_base_free(server->base);
    pages_free(&server->pages);
}

static void announce(int fd)
{
    struct address address = address_of_socket(fd);
    bool is_ipv6 = strchr(address.host, ':');
    if (address.port[0])
        notice(LOG_INFO, "serving http://%s%s%s:%s/metrics", is_ipv6 ? "[" : "", address.host,
               is_ipv6 ? "]" : "", address.port);
}

/* Until the loop runs, connections wait in the socket's queue. */
static bool serve(struct server *server, int fd, struct error *error)
{
    if (!prepare(server)) {
        fail(error, "cannot start the server: %m");
        close(fd);
        return false;
    }
    server->clients = clients_open(server->base, server->http, fd, error);
    if (!server->clients || !collector_join(server->pages.collector, server->base, error))
        return false;
    announce(fd);
    return event_base_dispatch(server->base) == 0 || fail(error, "the server's loop failed: %m");
}

bool server_run(int fd, struct collector *collector, struct error *error)
{
    struct server server = {.pages.collector = collector};
    (void)signal(SIGPIPE, SIG_IGN);
    bool served = serve(&server, fd, error);
    dismantle(&server);
    return served;
}
