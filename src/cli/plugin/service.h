/* The methods that the kubelet calls. Their data is a struct node. */
#ifndef TRANCHE_CLI_PLUGIN_SERVICE_H
#define TRANCHE_CLI_PLUGIN_SERVICE_H

#include "cluster/grpc/server.h"

#include <kubelet.pb-c.h>

extern const struct grpc_method service_methods[];

Kubelet__Options service_options(void);

#endif
