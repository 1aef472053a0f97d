/* A GPU's turn board: the file gpu-<uuid>.board in the state directory, and the only one that every
 * user writes. It may therefore shrink, vanish or hold anything at any time, so it is reached by
 * system calls alone, and nothing on it can lift a limit.
 *
 * Bytes 0 to 3 are the bell, a futex that gets a new value whenever waiters should look again.
 * Seat i (policy/turns/seat.h) begins at byte 128 × (1 + i), and is written by its process.
 *
 * As in a record, byte 0 is read-locked by its users, and byte 1 + i write-locked by that process.
 */
#ifndef TRANCHE_LEDGER_BOARD_H
#define TRANCHE_LEDGER_BOARD_H

#include "ledger/ledger.h"
#include "policy/turns/seat.h"

enum {
    BOARD_MOST_SEATS = 512
};

/* The caller serialises all calls but board_await. */
struct board {
    int fd; /* -1 while it cannot be used */
    int index;
    uint64_t device, inode;
    int64_t swept_ns;
    void *page;          /* for the futex, and never touched; constant once it is not NULL */
    struct seat *seats;  /* the latest reading */
    struct seat written; /* ours */
    char path[PATH_MAX];
};

/* Names the board that is beside this ledger. It opens nothing. */
void board_init(struct board *board, const struct ledger *ledger, const struct gpu_uuid *uuid);

/* Fails if what has the board's name would keep a process from taking a seat. It changes nothing.
 */
bool board_check(const char *directory, const struct gpu_uuid *uuid, struct error *error);

/* Takes a seat, on a new file if the last is gone. */
bool board_open(struct board *board, struct error *error);

/* Gives up the seat, unless another process shares the descriptor. */
void board_close(struct board *board);

/* Closes it and frees what board_open keeps, even after a failure. No thread may have its page. */
void board_destroy(struct board *board);

/* Whether it is open, and the file still has its name and our descriptor. */
bool board_is_open(const struct board *board);

struct board_reading {
    struct company company; /* good until the next reading */
    uint32_t bell;
    bool ours_is_intact;
};

struct board_reading board_read(struct board *board, int64_t now_ns);
bool board_write(struct board *board, const struct seat *seat, struct error *error);
void board_ring(const struct board *board, int64_t now_ns);

/* Sleeps while the bell is as it was read. It may return early. */
void board_await(const void *page, uint32_t bell, int64_t timeout_ns);

#endif
