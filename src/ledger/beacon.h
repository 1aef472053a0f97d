/* Beacons give a process in another PID namespace the PID that it has in ours.
 *
 * Such a process read-locks one byte of the state directory, chosen by its file and its place in
 * that. The lock is a process's own and not a descriptor's, so the kernel tells anybody who asks
 * whose it is, in the asker's numbers. Anybody can take such a lock, so check the process before
 * acting on it. No limit depends on a beacon. */
#ifndef TRANCHE_LEDGER_BEACON_H
#define TRANCHE_LEDGER_BEACON_H

#include "ledger/ledger.h"

/* A process's place in a record is its first slot. */
enum {
    BEACON_TICKET_PLACE = LEDGER_MOST_SLOTS
};

/* `path` and `inode` are the file's. It does nothing in the host's PID namespace. One thread calls
 * it at a time, and always with the same directory. */
void beacon_light(const char *path, uint64_t inode, int place);

/* Closing any descriptor on the directory puts this process's beacons out; call this after it. */
void beacon_relight(void);

/* Safe in a signal handler, and in the child of a fork. */
void beacon_put_out_all(void);

/* A descriptor on the directory of that file, or -1, for the next two. */
int beacon_open_directory(const char *path);

/* 0 if there is no beacon, or its process has no PID in our namespace. */
int32_t beacon_find(int directory_fd, uint64_t inode, int place);

void beacon_close_directory(int directory_fd);

#endif
