/* dcgm-exporter's flags and variables, read as Go programs read them. */
#ifndef TRANCHE_CLI_EXPORTER_OPTIONS_H
#define TRANCHE_CLI_EXPORTER_OPTIONS_H

#include "base/error.h"

#include <stddef.h>

/* Those that the exporter acts on. */
enum exporter_option {
    OPTION_COLLECTORS,
    OPTION_ADDRESS,
    OPTION_INTERVAL,
    OPTION_DEVICES,
    OPTION_HOST_ENGINE,
    OPTION_NO_HOSTNAME,
    OPTION_HOSTNAME_LABEL,
    OPTION_OLD_NAMESPACE,
    OPTION_DASHES,
    OPTION_JOB_DIRECTORY,
    OPTION_KUBERNETES,
    OPTION_KUBELET_SOCKET,
    OPTION_RESOURCE_NAMES,
    OPTION_XID_WINDOW,
    OPTION_CLOCK_EVENT_WINDOW,
    OPTION_SYSTEMD_SOCKET,
    OPTION_LOG_FORMAT,
    OPTION_DEBUG,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_OWN_COUNT,

    OPTION_MOST = 48
};

struct option_value {
    const char *text; /* the default where it was not given */
    bool given;
    bool on;         /* of a switch */
    char source[64]; /* the flag or variable, for messages */
};

struct exporter_options {
    struct option_value of[OPTION_MOST];
};

/* A flag beats its variable, and a later flag an earlier one. What we cannot honour is refused,
 * unless the help or the version is asked for. */
bool exporter_options_read(struct exporter_options *options, int argc, char **argv,
                           struct error *error);

/* Warns of what was given and has no effect here. */
void exporter_options_warn(const struct exporter_options *options);

#endif
