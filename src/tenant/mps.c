#include "tenant/mps.h"

#include "driver/variables.h"
#include "tenant/session.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NOT_JOINED "tenant '%s' is concurrent, but this process has not joined MPS: "

/* A datagram socket cannot connect to the daemon's, so the daemon notices nothing. The error tells
 * a socket that is open from one that is missing or was left behind. */
static bool daemon_listens(const char *directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path, sizeof address.sun_path, "%s/control", directory);
    if (length < 0 || (size_t)length >= sizeof address.sun_path)
        return false;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool listens =
        connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 || errno == EPROTOTYPE;
    close(fd);
    return listens;
}

static enum mps_role ask_driver(CUdevice ordinal)
{
    int enabled = 0;
    if (driver.cuDeviceGetAttribute(&enabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, ordinal) !=
        CUDA_SUCCESS)
        return MPS_UNTOLD;
    return enabled ? MPS_CLIENT : MPS_NO_CLIENT;
}

enum mps_role mps_role_on(CUdevice ordinal)
{
    return session.concurrent ? MPS_CLIENT : ask_driver(ordinal);
}

/* An older driver does not know the attribute. It joins a daemon that it can reach, or fails. */
bool mps_check_joined(const char *tenant, struct error *error)
{
    enum mps_role role = ask_driver(0);
    if (role == MPS_CLIENT)
        return true;
    const char *directory = getenv(VARIABLE_MPS_PIPES);
    if (!directory)
        return fail(error,
                    NOT_JOINED VARIABLE_MPS_PIPES
                    " is not set; pass it on from the tenant's command, "
                    "or start this program with 'tranche run --name %s'",
                    tenant, tenant);
    if (!daemon_listens(directory))
        return fail(error,
                    NOT_JOINED "no daemon listens in %s; leave " VARIABLE_MPS_PIPES
                               " as 'tranche run' set it, or start the tenant again",
                    tenant, directory);
    return role == MPS_UNTOLD ||
           fail(error, NOT_JOINED "the driver does not use the daemon in %s; its log may say why",
                tenant, directory);
}
