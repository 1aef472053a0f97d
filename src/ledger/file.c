#include "ledger/file.h"

#include "base/fd_link.h"
#include "ledger/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SAFE_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

int file_open(const char *path, int flags)
{
    return open(path, flags | SAFE_FLAGS, 0600);
}

int file_open_within(int directory_fd, const char *file, int flags)
{
    return openat(directory_fd, file, flags | SAFE_FLAGS, 0600);
}

int file_move_up(int fd, bool inherited)
{
    int command = inherited ? F_DUPFD : F_DUPFD_CLOEXEC;
    int moved = fcntl(fd, command, FILE_FIRST_FD);
    if (moved < 0)
        moved = fcntl(fd, command, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

/* glibc 2.17 has no fstat symbol. */
bool file_stat(int fd, struct stat *status)
{
    return syscall(SYS_fstat, fd, status) == 0;
}

bool file_read(int fd, void *part, size_t bytes, size_t offset)
{
    ssize_t got = pread(fd, part, bytes, (off_t)offset);
    if (got >= 0 && (size_t)got < bytes)
        errno = 0;
    return got == (ssize_t)bytes;
}

bool file_fail_read(const char *path, struct error *error)
{
    return errno ? fail(error, "cannot read %s: %m", path) : fail(error, "%s was cut short", path);
}

bool file_size_is_allowed(size_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= bytes)
        return true;
    errno = EFBIG;
    return false;
}

bool file_is_record(int fd, const struct ledger *ledger)
{
    struct stat status = {0};
    return fd >= 0 && file_stat(fd, &status) && status.st_dev == ledger->device &&
           status.st_ino == ledger->inode;
}

int file_reopen(const struct ledger *ledger)
{
    int fd = file_open(ledger->path, O_RDWR);
    if (file_is_record(fd, ledger))
        return fd;
    if (fd >= 0)
        close(fd);
    if (!file_is_record(ledger->lease_fd, ledger))
        return -1;
    return open(fd_link(ledger->lease_fd).text, O_RDWR | O_CLOEXEC);
}

bool file_lock(int fd, off_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

void file_pin(int fd)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED && madvise(page, 1, MADV_DONTFORK) != 0)
        munmap(page, 1);
}

bool file_is_locked(int fd, int byte, short type)
{
    /* Asking for a read lock finds only write locks, which a mere reader of the file cannot fake.
     */
    struct flock lock = {.l_type = type == F_WRLCK ? F_RDLCK : F_WRLCK,
                         .l_whence = SEEK_SET,
                         .l_start = byte,
                         .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == type;
}

bool file_remove_if_ended(int fd, const char *path)
{
    if (!file_lock(fd, RECORD_LEASE_BYTE, F_WRLCK))
        return false;
    /* With no links left, somebody else has removed it and the name may be a new tenant's. */
    struct stat status = {0};
    if (file_stat(fd, &status) && status.st_nlink > 0 && unlink(path) == 0 && status.st_nlink == 1)
        fchmod(fd, (status.st_mode & ALLPERMS) | FILE_ENDED);
    return true;
}
