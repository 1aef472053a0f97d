/* The private directory of a user's MPS daemon, and the locks that say who needs it.
 *
 *   lock      the kernel-held locks below; it holds the keeper's PID namespace
 *   pipe/     the daemon's sockets
 *   log.N/    its logs; N is the lock's inode, so no later daemon has the same path
 *
 * The lock file goes last, so a home whose lock still has its name is whole. */
#ifndef TRANCHE_CLI_CONCURRENT_DAEMON_HOME_H
#define TRANCHE_CLI_CONCURRENT_DAEMON_HOME_H

#include "base/error.h"
#include "driver/variables.h"

#include <limits.h>

/* Bytes of the lock file. */
enum home_lock {
    HOME_IN_USE,   /* read-locked by each run, write-locked to stop the daemon */
    HOME_CHANGING, /* write-locked to start or stop it */
    HOME_KEPT      /* read-locked by a keeper */
};

enum {
    /* A socket's path has 108 bytes, and the daemon's longest name must fit too. */
    HOME_PATH_BYTES = 72
};

/* Set the first two fields. */
struct home {
    const char *state_dir;
    char control[PATH_MAX]; /* NVIDIA's program */

    bool is_open;
    int directory_fd;
    int lock_fd;
    char path[HOME_PATH_BYTES];
    char pipes[HOME_PATH_BYTES + sizeof "/pipe"];
    char logs[HOME_PATH_BYTES + sizeof "/log.18446744073709551615"];
};

/* Makes the directory if need be, and takes that lock. It waits for a daemon that is stopping. */
bool home_open(struct home *home, enum home_lock lock, struct error *error);
void home_close(struct home *home);

/* Waits a bounded time for another's start or stop. */
bool home_begin_change(const struct home *home);
void home_unlock(const struct home *home, enum home_lock lock);

/* Whether another process has the read lock. */
bool home_is(const struct home *home, enum home_lock lock);

/* Marks the home as kept by this process, until it ends. */
bool home_keep(const struct home *home);

/* Fails if its keeper is in another PID namespace, and so would end with another container. */
bool home_check_namespace(const struct home *home, struct error *error);

bool home_is_removed(const struct home *home);
void home_remove(const struct home *home);

#endif
