#include "cluster/grpc/channel.h"

#include "base/units.h"

#include <errno.h>
#include <event2/buffer.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define MOST_QUEUED_BYTES (64 * KIB_BYTES)

static int open_socket(const char *path, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address->sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address->sun_path, path, strlen(path));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int give_up(int fd, const char *verb, const char *path, struct error *error)
{
    int cause = errno;
    fail(error, "cannot %s %s: %m", verb, path);
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

int channel_connect(const char *path, struct error *error)
{
    struct sockaddr_un address;
    int fd = open_socket(path, &address);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    return give_up(fd, "connect to", path, error);
}

int channel_listen(const char *path, struct error *error)
{
    struct sockaddr_un address;
    int fd = open_socket(path, &address);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        chmod(path, 0600) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    return give_up(fd, "listen on", path, error);
}

static bool receive(struct channel *channel)
{
    struct evbuffer *input = bufferevent_get_input(channel->socket);
    size_t bytes = evbuffer_get_length(input);
    if (!bytes)
        return true;
    const uint8_t *data = evbuffer_pullup(input, -1);
    return data && nghttp2_session_mem_recv(channel->session, data, bytes) >= 0 &&
           evbuffer_drain(input, bytes) == 0;
}

bool channel_pump(struct channel *channel)
{
    struct evbuffer *output = bufferevent_get_output(channel->socket);
    if (!receive(channel))
        return false;
    while (evbuffer_get_length(output) < MOST_QUEUED_BYTES) {
        const uint8_t *data;
        ssize_t bytes = nghttp2_session_mem_send(channel->session, &data);
        if (bytes == 0)
            break;
        if (bytes < 0 || evbuffer_add(output, data, (size_t)bytes) != 0)
            return false;
    }
    /* A peer that does not read must not make us queue answers without end. */
    bool is_full = evbuffer_get_length(output) >= MOST_QUEUED_BYTES;
    if ((is_full ? bufferevent_disable : bufferevent_enable)(channel->socket, EV_READ) != 0)
        return false;
    return nghttp2_session_want_read(channel->session) ||
           nghttp2_session_want_write(channel->session) || evbuffer_get_length(output);
}

void channel_close(struct channel *channel)
{
    nghttp2_session_del(channel->session);
    if (channel->socket)
        bufferevent_free(channel->socket);
    *channel = (struct channel){0};
}
