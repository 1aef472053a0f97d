#include "cli/plugin/node.h"

#include "cli/plugin/health.h"
#include "cli/plugin/registrar.h"
#include "cli/plugin/service.h"
#include "cli/plugin/tally.h"
#include "cluster/files.h"
#include "cluster/timer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const int SIGNALS[] = {SIGTERM, SIGINT};

struct parts {
    struct node node;
    struct event *signals[COUNT_OF(SIGNALS)];
    struct health health;
    struct registrar registrar;
    struct tally tally;
};

/* The lock is on the directory, which nobody removes while pods run. */
static int claim_stage(const char *directory, struct error *error)
{
    if (!files_make_directory(directory, 0755, error))
        return -1;
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    if (errno == EWOULDBLOCK)
        fail(error,
             "another device plugin is running with %s; stop it, or give this one its own "
             "--stage-dir, --resource and --gpu",
             directory);
    else
        fail(error, "cannot lock %s: %m", directory);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool is_empty(const char *directory)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return false;
    size_t entries = 0; /* with "." and ".." */
    while (entries <= 2 && readdir(listing))
        entries++;
    closedir(listing);
    return entries <= 2;
}

/* The kubelet makes a missing volume before we start, for root alone. Any other directory is as its
 * owner wants it. */
static void open_state_dir(const char *directory)
{
    struct stat status;
    if (stat(directory, &status) != 0 || (status.st_mode & S_IWOTH) ||
        ((status.st_mode & ALLPERMS) == 0755 && is_empty(directory) &&
         chmod(directory, 01777) == 0))
        return;
    notice(LOG_WARN, "CUDA will fail in pods whose user cannot write %s; give it the mode 1777",
           directory);
}

static void on_signal(evutil_socket_t number, short what, void *data)
{
    (void)number, (void)what;
    event_base_loopbreak(data);
}

static void on_freed(const struct deed *deed)
{
    notice(LOG_INFO, "freed the share %s%s%s", deed->name, deed->pod[0] ? " of " : "", deed->pod);
}

static bool prepare_loop(struct parts *parts)
{
    struct node *node = &parts->node;
    if (!(node->base = event_base_new()) ||
        !(node->server = grpc_server_open(node->base, service_methods, node)))
        return false;
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        parts->signals[i] = evsignal_new(node->base, SIGNALS[i], on_signal, node->base);
        if (!parts->signals[i] || evsignal_add(parts->signals[i], NULL) != 0)
            return false;
    }
    return registrar_start(&parts->registrar, node) && tally_start(&parts->tally, node);
}

static bool serve(struct parts *parts, struct error *error)
{
    struct node *node = &parts->node;
    if (!prepare_loop(parts))
        return fail(error, "cannot start the server: %m");
    if (!registrar_check_alone(node->settings->own_socket, error) ||
        !library_find(&node->library, error) || !library_check_shares(&node->library, error) ||
        !mounts_stage(&node->offer->stage, node->library.path, error) ||
        !book_load(&node->book, error) || !health_start(&parts->health, node, error))
        return false;
    open_state_dir(node->offer->stage.state_dir);
    if (event_base_dispatch(node->base) != 0)
        return fail(error, "the server's loop failed: %m");
    *error = node->failure;
    return !error->text[0];
}

static void dismantle(struct parts *parts, bool *driver_is_stuck)
{
    registrar_stop(&parts->registrar);
    tally_stop(&parts->tally);
    grpc_server_close(parts->node.server);
    *driver_is_stuck = !health_stop(&parts->health);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        timer_free(parts->signals[i]);
    if (parts->node.base)
        event_base_free(parts->node.base);
    book_close(&parts->node.book);
}

bool node_serve(const struct plugin_settings *settings, bool *driver_is_stuck, struct error *error)
{
    (void)signal(SIGPIPE, SIG_IGN);
    int lock_fd = claim_stage(settings->offer.stage.directory, error);
    if (lock_fd < 0)
        return false;
    struct parts parts = {.node = {.settings = settings, .offer = &settings->offer}};
    parts.node.book = (struct book){
        .offer = &settings->offer, .inventory = &parts.node.inventory, .on_freed = on_freed};
    bool served = serve(&parts, error);
    dismantle(&parts, driver_is_stuck);
    close(lock_fd);
    return served;
}
