/* The namespaces that this process is in. These leave errno alone, and are no cancellation points.
 */
#ifndef TRANCHE_BASE_NAMESPACE_H
#define TRANCHE_BASE_NAMESPACE_H

#include <stdint.h>

#define NAMESPACE_HOSTS_INODE 0xEFFFFFFCU /* fixed in the kernel's interface */

enum {
    NAMESPACE_HOSTS = 0,  /* the one that the machine started with */
    NAMESPACE_UNKNOWN = 1 /* there is no /proc */
};

/* One of those, or else the inode of our PID namespace. */
uint32_t namespace_of_pids(void);

/* The inodes of these two namespaces, or NAMESPACE_UNKNOWN. */
uint32_t namespace_of_mounts(void);
uint32_t namespace_of_users(void);

/* How far a time namespace has put our monotonic clock ahead of the machine's; 0 if unknown. */
int64_t namespace_clock_offset_ns(void);

#endif
