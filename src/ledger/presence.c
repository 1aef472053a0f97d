#include "ledger/presence.h"

#include "ledger/beacon.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int lock_fd(struct presence *presence)
{
    if (!file_is_record(presence->lock_fd, &presence->ledger)) {
        int fd = file_reopen(&presence->ledger);
        presence->lock_fd = fd < 0 ? -1 : file_move_up(fd, false);
        if (presence->lock_fd >= 0)
            file_pin(presence->lock_fd);
    }
    return presence->lock_fd;
}

static void fill_slot(struct record *record, int index, int gpu, int process)
{
    uint32_t used = atomic_load(&record->header.slots_used);
    while (used <= (uint32_t)index &&
           !atomic_compare_exchange_weak(&record->header.slots_used, &used, (uint32_t)index + 1)) {
    }

    struct record_slot *slot = &record->slots[index];
    uint64_t vacant = (atomic_load(&slot->generation) | 1) + 1;
    atomic_store(&slot->generation, vacant);
    atomic_store(&slot->claimed_bytes, 0);
    atomic_store(&slot->reserved_bytes, 0);
    atomic_store(&slot->moves, 0);
    for (size_t kind = 0; kind < RECORD_MEMORY_KINDS; kind++)
        atomic_store(&slot->used_bytes[kind], 0);
    atomic_store(&slot->pool_in_use_bytes, 0);
    for (size_t kind = 0; kind < RECORD_IMMOVABLE_KINDS; kind++)
        atomic_store(&slot->immovables[kind], 0);
    atomic_store(&slot->pid, getpid());
    atomic_store(&slot->gpu, (uint16_t)(gpu + 1));
    atomic_store(&slot->process, (uint16_t)process);
    atomic_store(&slot->heeding_generation, (uint32_t)(vacant + 2));
    atomic_store(&slot->generation, vacant + 1);
}

int presence_add_slot(struct presence *presence, int gpu, struct error *error)
{
    int fd = lock_fd(presence);
    for (int index = 0; index < LEDGER_MOST_SLOTS; index++) {
        if (presence->owned[index])
            continue;
        if (fd >= 0 && file_lock(fd, RECORD_FIRST_SLOT_BYTE + index, F_WRLCK)) {
            presence->owned[index] = true;
            fill_slot(presence->ledger.record, index, gpu, gpu < 0 ? index : presence->first_slot);
            return index;
        }
        if (fd < 0 || (errno != EAGAIN && errno != EACCES)) {
            fail(error, "cannot lock %s: %m", presence->ledger.path);
            return -1;
        }
    }
    fail(error, "%s is full: a tenant has room for %d processes on one GPU", presence->ledger.path,
         LEDGER_MOST_SLOTS / 2);
    return -1;
}

bool presence_enter(struct presence *presence, struct error *error)
{
    presence->lock_fd = -1;
    memset(presence->owned, 0, sizeof presence->owned);
    presence->first_slot = presence_add_slot(presence, -1, error);
    if (presence->first_slot < 0)
        return false;
    beacon_light(presence->ledger.path, presence->ledger.inode, presence->first_slot);
    return true;
}

void presence_reap(struct presence *presence, int gpu)
{
    int saved_errno = errno;
    struct record *record = presence->ledger.record;
    uint32_t used = record_slots_used(record);
    int fd = -1;
    for (uint32_t index = 0; index < used; index++) {
        struct record_slot *slot = &record->slots[index];
        uint64_t generation = atomic_load(&slot->generation);
        if (generation % 2 == 0 || presence->owned[index] || atomic_load(&slot->gpu) != gpu + 1)
            continue;
        if (fd < 0)
            fd = lock_fd(presence);
        /* This fails if a new owner has taken the slot since we looked. */
        if (!file_is_locked(fd, RECORD_FIRST_SLOT_BYTE + (int)index, F_WRLCK))
            atomic_compare_exchange_strong(&slot->generation, &generation, generation + 1);
    }
    errno = saved_errno;
}

void presence_abandon(struct presence *presence)
{
    if (file_is_record(presence->lock_fd, &presence->ledger))
        close(presence->lock_fd);
    presence->lock_fd = -1;
    beacon_put_out_all();
}
