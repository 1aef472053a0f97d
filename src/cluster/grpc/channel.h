/* An HTTP/2 session on a Unix socket. The process must ignore SIGPIPE. */
#ifndef TRANCHE_CLUSTER_GRPC_CHANNEL_H
#define TRANCHE_CLUSTER_GRPC_CHANNEL_H

#include "base/error.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <nghttp2/nghttp2.h>
#include <string.h>

struct channel {
    struct bufferevent *socket;
    nghttp2_session *session;
};

/* Each gives a descriptor that never blocks, or -1 with errno set. Only the owner of a listening
 * socket may connect to it. */
int channel_connect(const char *path, struct error *error);
int channel_listen(const char *path, struct error *error);

/* Hands the session what has arrived, and queues a bounded part of what it has to send. Call it
 * after each read, write or submission, but never from a callback of the session. False once the
 * session is over and its last words have left. */
bool channel_pump(struct channel *channel);

/* Takes one that is partly made, too. */
void channel_close(struct channel *channel);

static inline nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

/* nghttp2 terminates the names and values that it hands over. */
static inline bool header_is(const uint8_t *text, const char *word)
{
    return strcmp((const char *)text, word) == 0;
}

#endif
