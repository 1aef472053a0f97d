/* What the exporter's options mean. */
#ifndef TRANCHE_CLI_EXPORTER_SETTINGS_H
#define TRANCHE_CLI_EXPORTER_SETTINGS_H

#include "cli/exporter/address.h"
#include "cli/exporter/options.h"
#include "report/metrics/style.h"

#include <limits.h>

struct settings {
    const char *counter_path;
    struct address address;
    bool systemd_socket;
    const char *kubelet_socket; /* NULL without -k */
    const char *more_resources;
    int64_t interval_ns;
    struct metric_style style;
    char state_directory[PATH_MAX];
};

/* Also sets up the log. */
bool settings_from(struct settings *settings, const struct exporter_options *options,
                   struct error *error);

#endif
