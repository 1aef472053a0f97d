#include "ledger/beacon.h"

#include "base/hash.h"
#include "base/namespace.h"
#include "ledger/file.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

/* `count` is raised last. */
static struct {
    int fd;
    uint64_t device, inode;
    off_t bytes[LEDGER_MOST_LEVELS];
    atomic_uint count;
} lit;

static off_t byte_of(uint64_t inode, int place)
{
    return (off_t)(hash_u64(hash_u64(inode) + (uint64_t)place) >> 2);
}

static struct flock lock_on(off_t byte, short type)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

int beacon_open_directory(const char *path)
{
    char directory[PATH_MAX];
    const char *slash = strrchr(path, '/');
    if (!slash)
        return -1;
    memcpy(directory, path, (size_t)(slash + 1 - path));
    directory[slash + 1 - path] = '\0';
    return open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The program may have closed the descriptor, and reused its number. */
static bool is_lit(void)
{
    struct stat status = {0};
    return atomic_load(&lit.count) > 0 && file_stat(lit.fd, &status) &&
           status.st_dev == lit.device && status.st_ino == lit.inode;
}

static bool keep_directory(const char *path)
{
    struct stat status = {0};
    int fd = beacon_open_directory(path);
    lit.fd = fd < 0 ? -1 : file_move_up(fd, false);
    if (lit.fd < 0 || !file_stat(lit.fd, &status))
        return false;
    lit.device = status.st_dev;
    lit.inode = status.st_ino;
    return true;
}

void beacon_light(const char *path, uint64_t inode, int place)
{
    unsigned count = atomic_load(&lit.count);
    if (count == COUNT_OF(lit.bytes) || namespace_of_pids() == NAMESPACE_HOSTS ||
        (count == 0 && !keep_directory(path)))
        return;
    lit.bytes[count] = byte_of(inode, place);
    atomic_store(&lit.count, count + 1);
    beacon_relight();
}

void beacon_relight(void)
{
    for (unsigned i = is_lit() ? atomic_load(&lit.count) : 0; i > 0; i--) {
        struct flock lock = lock_on(lit.bytes[i - 1], F_RDLCK);
        fcntl(lit.fd, F_SETLK, &lock);
    }
}

void beacon_put_out_all(void)
{
    if (is_lit())
        close(lit.fd);
    atomic_store(&lit.count, 0);
}

/* Asked this way, the kernel also reports a lock of our own. */
int32_t beacon_find(int directory_fd, uint64_t inode, int place)
{
    off_t byte = byte_of(inode, place);
    struct flock lock = lock_on(byte, F_WRLCK);
    bool found = directory_fd >= 0 && fcntl(directory_fd, F_OFD_GETLK, &lock) == 0 &&
                 lock.l_type == F_RDLCK && lock.l_start == byte && lock.l_len == 1;
    return found && lock.l_pid > 0 ? lock.l_pid : 0;
}

void beacon_close_directory(int directory_fd)
{
    if (directory_fd < 0)
        return;
    close(directory_fd);
    beacon_relight();
}
