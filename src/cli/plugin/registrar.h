/* Keeps the plugin's socket in place, and the plugin known to the kubelet. A kubelet that starts
 * removes the plugins' sockets, and makes its own anew. */
#ifndef TRANCHE_CLI_PLUGIN_REGISTRAR_H
#define TRANCHE_CLI_PLUGIN_REGISTRAR_H

#include "cli/exporter/notice.h"
#include "cli/plugin/node.h"
#include "cluster/grpc/client.h"

#include <sys/stat.h>

struct registrar {
    struct node *node;
    struct event *clock;
    struct grpc_call *call;
    struct stat own_socket;     /* zeroed while there is none */
    struct stat kubelet_socket; /* the one last seen */
    int64_t due_ns;             /* of the next registration, unless the kubelet is watching */
    int64_t backoff_ns;
    struct trouble trouble;
};

/* Refuses a socket on which another plugin answers. */
bool registrar_check_alone(const char *socket_path, struct error *error);

/* Takes a zeroed one. It waits until the node has cards. False when memory runs out. */
bool registrar_start(struct registrar *registrar, struct node *node);

/* Removes the socket. */
void registrar_stop(struct registrar *registrar);

#endif
