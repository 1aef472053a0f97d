#include "base/namespace.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOSTS_TIME_INODE 0xEFFFFFFAU /* fixed in the kernel's interface */

static uint32_t inode_of(const char *link)
{
    int saved_errno = errno;
    struct stat status = {0};
    /* glibc 2.17 has no stat symbol. */
    long result = syscall(SYS_newfstatat, AT_FDCWD, link, &status, 0);
    errno = saved_errno;
    return result == 0 ? (uint32_t)status.st_ino : NAMESPACE_UNKNOWN;
}

uint32_t namespace_of_pids(void)
{
    uint32_t inode = inode_of("/proc/self/ns/pid");
    return inode == NAMESPACE_HOSTS_INODE ? NAMESPACE_HOSTS : inode;
}

uint32_t namespace_of_mounts(void)
{
    return inode_of("/proc/self/ns/mnt");
}

uint32_t namespace_of_users(void)
{
    return inode_of("/proc/self/ns/user");
}

/* A new glibc's strtoll is another symbol, which an old one lacks. */
static int64_t take_number(const char **at)
{
    *at += strspn(*at, " ");
    int sign = **at == '-' ? -1 : 1;
    int64_t number = 0;
    for (*at += sign < 0; **at >= '0' && **at <= '9'; ++*at)
        number = (number * 10) + (**at - '0');
    return sign * number;
}

/* The first line is the clock's name, seconds and nanoseconds. The file tells of the namespace that
 * our children get, which after an unshare is not ours. */
int64_t namespace_clock_offset_ns(void)
{
    uint32_t inode = inode_of("/proc/self/ns/time");
    if (inode == HOSTS_TIME_INODE || inode != inode_of("/proc/self/ns/time_for_children"))
        return 0;
    int saved_errno = errno;
    char text[128] = "";
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        syscall(SYS_read, fd, text, sizeof text - 1);
        syscall(SYS_close, fd);
    }
    errno = saved_errno;
    const char *at = text + strcspn(text, " ");
    int64_t seconds = take_number(&at);
    return (seconds * SECOND_NS) + take_number(&at);
}
