/* The link in /proc that leads to an open file, even one that has lost its name. Opening it gives
 * a new open file description, with locks of its own. */
#ifndef TRANCHE_BASE_FD_LINK_H
#define TRANCHE_BASE_FD_LINK_H

#include <stdio.h>

struct fd_link {
    char text[sizeof "/proc/self/fd/-2147483648"];
};

static inline struct fd_link fd_link(int fd)
{
    struct fd_link link;
    (void)snprintf(link.text, sizeof link.text, "/proc/self/fd/%d", fd);
    return link;
}

#endif
