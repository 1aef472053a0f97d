#include "ledger/board.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/hash.h"
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    EVERYONE_WRITES = 0666,
    MOST_ATTEMPTS = 8,
    /* The bell takes the place of one seat. */
    FILE_BYTES = (1 + BOARD_MOST_SEATS) * sizeof(struct seat)
};

#define SWEEP_EVERY_NS (250 * MILLISECOND_NS)

static off_t offset_of(size_t index)
{
    return (off_t)((1 + index) * sizeof(struct seat));
}

static void name_board(char path[PATH_MAX], const char *directory, size_t directory_bytes,
                       const struct gpu_uuid *uuid)
{
    char hex[(2 * sizeof uuid->bytes) + 1];
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        (void)snprintf(hex + (2 * i), sizeof hex - (2 * i), "%02x", uuid->bytes[i]);
    (void)snprintf(path, PATH_MAX, "%.*s/" BOARD_PREFIX "%s" BOARD_SUFFIX, (int)directory_bytes,
                   directory, hex);
}

void board_init(struct board *board, const struct ledger *ledger, const struct gpu_uuid *uuid)
{
    *board = (struct board){.fd = -1};
    name_board(board->path, ledger->path, (size_t)(strrchr(ledger->path, '/') - ledger->path),
               uuid);
}

/* Anybody may have put the file there, so only one that anybody can write is written. */
static bool check_kind(const struct stat *status, const char *path, struct error *error)
{
    return (S_ISREG(status->st_mode) && (status->st_mode & EVERYONE_WRITES) == EVERYONE_WRITES) ||
           fail(error,
                "%s is not a file that every user can write; its owner or root can remove it",
                path);
}

static bool refuse_full(const char *path, struct error *error)
{
    return fail(error, "%s is full: it has room for %d processes", path, BOARD_MOST_SEATS);
}

static bool has_free_seat(int fd)
{
    for (int index = 0; index < BOARD_MOST_SEATS; index++) {
        int byte = RECORD_FIRST_SLOT_BYTE + index;
        if (!file_is_locked(fd, byte, F_WRLCK) && !file_is_locked(fd, byte, F_RDLCK))
            return true;
    }
    return false;
}

bool board_check(const char *directory, const struct gpu_uuid *uuid, struct error *error)
{
    char path[PATH_MAX];
    struct stat status = {0};
    name_board(path, directory, strlen(directory), uuid);
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return true;
    if (!check_kind(&status, path, error))
        return false;
    int fd = file_open(path, O_RDONLY);
    if (fd < 0)
        return errno == ENOENT || fail(error, "cannot open %s: %m", path);
    bool has_seat = has_free_seat(fd);
    close(fd);
    return has_seat || refuse_full(path, error);
}

static bool is_the_board(const struct board *board, int fd, struct stat *status)
{
    return fd >= 0 && file_stat(fd, status) && status->st_dev == board->device &&
           status->st_ino == board->inode;
}

bool board_is_open(const struct board *board)
{
    struct stat status = {0};
    return is_the_board(board, board->fd, &status) && status.st_nlink > 0;
}

void board_close(struct board *board)
{
    struct stat status = {0};
    if (is_the_board(board, board->fd, &status))
        close(board->fd);
    board->fd = -1;
}

void board_destroy(struct board *board)
{
    board_close(board);
    if (board->page)
        munmap(board->page, 1);
    free(board->seats);
    board->page = NULL;
    board->seats = NULL;
}

/* It gets its name only once everybody can write it. Where fs.protected_regular is on, O_CREAT on
 * another user's file would fail, and this way it is never tried. */
static bool create(const char *path, struct error *error)
{
    char draft[PATH_MAX];
    size_t length = (size_t)(strrchr(path, '/') - path);
    memcpy(draft, path, length);
    draft[length] = '\0';
    if (length > 0 && !directory_make(draft, error))
        return false;
    (void)snprintf(draft + length, sizeof draft - length, "/%u.%d-%llx" DRAFT_SUFFIX, geteuid(),
                   getpid(), (unsigned long long)clock_now_ns());
    int fd = file_open(draft, O_RDWR | O_CREAT | O_EXCL);
    bool made = fd >= 0 && fchmod(fd, FILE_SPARED | EVERYONE_WRITES) == 0 &&
                (link(draft, path) == 0 || errno == EEXIST || errno == ENOENT);
    if (!made)
        fail(error, "cannot make %s: %m", path);
    if (fd >= 0) {
        unlink(draft);
        close(fd);
    }
    return made;
}

static bool take_seat(struct board *board, struct error *error)
{
    for (board->index = 0; board->index < BOARD_MOST_SEATS; board->index++) {
        if (file_lock(board->fd, RECORD_FIRST_SLOT_BYTE + board->index, F_WRLCK))
            return true;
        if (errno != EAGAIN && errno != EACCES)
            return fail(error, "cannot lock %s: %m", board->path);
    }
    return refuse_full(board->path, error);
}

/* A mapping keeps its descriptor's locks, and the driver keeps a dead process's mappings for as
 * long as a forked child lives. So the seat's lock is best left to another descriptor. */
static int open_for_mapping(const struct board *board)
{
    struct stat status = {0};
    int fd = file_open(board->path, O_RDONLY);
    if (fd < 0 || is_the_board(board, fd, &status))
        return fd;
    close(fd);
    return -1;
}

/* A new file is mapped over the last, since a thread may be about to sleep on the address. */
static bool map(struct board *board, struct error *error)
{
    int fd = open_for_mapping(board);
    void *page = mmap(board->page, 1, PROT_READ, MAP_SHARED | (board->page ? MAP_FIXED : 0),
                      fd < 0 ? board->fd : fd, 0);
    if (fd >= 0)
        close(fd);
    if (page == MAP_FAILED)
        return fail(error, "cannot map %s: %m", board->path);
    madvise(page, 1, MADV_DONTFORK);
    board->page = page;
    return true;
}

/* Found out now, a full disk refuses a promise that could not be kept. */
static bool reserve_seat(struct board *board, struct error *error)
{
    static const struct seat empty;
    return (file_size_is_allowed(FILE_BYTES) &&
            pwrite(board->fd, &empty, sizeof empty, offset_of((size_t)board->index)) > 0) ||
           fail(error, "cannot write %s: %m", board->path);
}

static bool adopt(struct board *board, int fd, struct error *error)
{
    struct stat status = {0};
    board->fd = file_move_up(fd, false);
    if (board->fd < 0 || !file_stat(board->fd, &status))
        return fail(error, "cannot use %s: %m", board->path);
    board->device = status.st_dev;
    board->inode = status.st_ino;
    if (!check_kind(&status, board->path, error))
        return false;
    /* This fails only while a sweep removes the file, and the next visit then finds it gone. */
    file_lock(board->fd, RECORD_LEASE_BYTE, F_RDLCK);
    return map(board, error) && take_seat(board, error) && reserve_seat(board, error);
}

bool board_open(struct board *board, struct error *error)
{
    board_close(board);
    if (!board->seats)
        board->seats = malloc(FILE_BYTES);
    if (!board->seats)
        return fail(error, "the host is out of memory");
    int fd = file_open(board->path, O_RDWR);
    for (int attempt = 0; fd < 0 && errno == ENOENT && attempt < MOST_ATTEMPTS; attempt++) {
        if (!create(board->path, error))
            return false;
        fd = file_open(board->path, O_RDWR);
    }
    if (fd < 0)
        return fail(error, "cannot open %s: %m; its owner or root can remove it", board->path);
    if (adopt(board, fd, error))
        return true;
    board_close(board);
    return false;
}

/* A process that was killed has left its seat behind. Should a new one take it just now, that one
 * finds its seat changed and writes it again. */
static bool clear_if_abandoned(const struct board *board, size_t index)
{
    static const struct seat empty;
    return !file_is_locked(board->fd, RECORD_FIRST_SLOT_BYTE + (int)index, F_WRLCK) &&
           pwrite(board->fd, &empty, sizeof empty, offset_of(index)) > 0;
}

/* Returns false if a seat was not whole. The known ones move to the front. */
static bool read_once(struct board *board, struct board_reading *reading, int64_t now_ns)
{
    struct seat *seats = board->seats;
    size_t count = (size_t)max_i64(pread(board->fd, seats, FILE_BYTES, 0), 0) / sizeof *seats;
    *reading = (struct board_reading){.company = {.seats = seats, .now_ns = now_ns}};
    if (count > 0)
        memcpy(&reading->bell, seats, sizeof reading->bell);
    bool whole = true;
    bool sweeps = now_ns - board->swept_ns >= SWEEP_EVERY_NS;
    board->swept_ns = sweeps ? now_ns : board->swept_ns;
    for (size_t i = 1; i < count; i++) {
        if (i == 1 + (size_t)board->index)
            reading->ours_is_intact = memcmp(&seats[i], &board->written, sizeof *seats) == 0;
        else if (!seat_is_known(&seats[i], now_ns) || (sweeps && clear_if_abandoned(board, i - 1)))
            continue;
        else if (seat_is_whole(&seats[i]))
            seats[reading->company.count++] = seats[i];
        else
            whole = false;
    }
    return whole;
}

/* A read can meet a write half way. */
struct board_reading board_read(struct board *board, int64_t now_ns)
{
    struct board_reading reading;
    if (!read_once(board, &reading, now_ns))
        read_once(board, &reading, now_ns);
    return reading;
}

bool board_write(struct board *board, const struct seat *seat, struct error *error)
{
    board->written = *seat;
    seat_seal(&board->written);
    off_t offset = offset_of((size_t)board->index);
    return pwrite(board->fd, &board->written, sizeof *seat, offset) == (ssize_t)sizeof *seat ||
           fail(error, "cannot write %s: %m", board->path);
}

void board_ring(const struct board *board, int64_t now_ns)
{
    uint32_t bell = (uint32_t)hash_u64((uint64_t)now_ns + (uint64_t)board->index);
    if (pwrite(board->fd, &bell, sizeof bell, 0) > 0)
        futex_wake_shared(board->page);
}

void board_await(const void *page, uint32_t bell, int64_t timeout_ns)
{
    futex_wait_shared(page, bell, timeout_ns);
}
