/* The flags of `tranche device-plugin`. */
#ifndef TRANCHE_CLI_PLUGIN_SETTINGS_H
#define TRANCHE_CLI_PLUGIN_SETTINGS_H

#include "cluster/plugin/offer.h"

#include <sys/un.h>

#define SOCKET_PATH_BYTES sizeof((struct sockaddr_un){0}.sun_path)

struct plugin_settings {
    bool help;
    struct offer offer;
    const char *gpus; /* NULL for all */
    char own_socket[SOCKET_PATH_BYTES];
    char kubelet_socket[SOCKET_PATH_BYTES];
    const char *pods_socket;
    int64_t interval_ns;
};

bool plugin_settings_read(struct plugin_settings *settings, int argc, char **argv,
                          struct error *error);

#endif
