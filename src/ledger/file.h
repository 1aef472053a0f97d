/* Descriptors and kernel-held locks on records. */
#ifndef TRANCHE_LEDGER_FILE_H
#define TRANCHE_LEDGER_FILE_H

#include "ledger/ledger.h"

#include <stdbool.h>
#include <sys/stat.h>

/* Our descriptors sit above those that shell scripts redirect by number, and below 64, where the
 * kernel would have to grow the table and stall a threaded program for milliseconds. */
enum {
    FILE_FIRST_FD = 40,
    FILE_LAST_FD = 63
};

/* In a file's mode, it makes systemd-tmpfiles spare the file however old it is. */
#define FILE_SPARED S_ISVTX
/* In the mode of a file with no name, it says that the file was removed because it had ended. Its
 * lease cannot say so: a process that came too late to join holds that for a moment. */
#define FILE_ENDED S_IXUSR

/* Close-on-exec. It follows no link and does not block on a FIFO. */
int file_open(const char *path, int flags);
int file_open_within(int directory_fd, const char *file, int flags);

/* Moves a descriptor to our range and closes the old one; -1 on failure. */
int file_move_up(int fd, bool inherited);

bool file_stat(int fd, struct stat *status);

/* Reads all of a part. Fails with errno set, to 0 if the file ends first. */
bool file_read(int fd, void *part, size_t bytes, size_t offset);

/* Says why that failed, and returns false. */
bool file_fail_read(const char *path, struct error *error);

/* Whether the descriptor is still the ledger's file; the program may have closed and reused it. */
bool file_is_record(int fd, const struct ledger *ledger);

/* A new open file description of the ledger's file, even if that has lost its name; or -1. */
int file_reopen(const struct ledger *ledger);

/* Takes a lock of type F_RDLCK or F_WRLCK on one byte, without waiting. */
bool file_lock(int fd, off_t byte, short type);

/* Keeps the open file description, and so its locks, for as long as this address space lasts, even
 * if the program closes every descriptor. Neither a fork nor an exec inherits that. */
void file_pin(int fd);

/* Whether another open file description holds a lock of this type on the byte. When the kernel
 * cannot tell, the answer is yes, so that nothing alive is taken for dead. */
bool file_is_locked(int fd, int byte, short type);

/* False with EFBIG where a write that far into a file would raise SIGXFSZ. */
bool file_size_is_allowed(size_t bytes);

/* Removes a record, open for writing on `fd`, if nobody holds its lease. Returns whether nobody
 * did. */
bool file_remove_if_ended(int fd, const char *path);

#endif
