#include "ledger/presence.h"

#include "base/clock.h"
#include "base/hash.h"
#include "ledger/beacon.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    RANDOM_TRIES = 16
};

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

/* Returns false if the search should go on. Otherwise *index is ours, or -1 after an error. */
static bool try_slot(const struct presence *presence, int fd, int slot, int *index)
{
    if (presence->owned[slot])
        return false;
    *index = file_lock(fd, RECORD_FIRST_SLOT_BYTE + slot, F_WRLCK) ? slot : -1;
    return *index >= 0 || (errno != EAGAIN && errno != EACCES);
}

/* Only its lock shows whether a slot's owner has died, and each try walks all the file's locks. So
 * in a crowd, a few slots are tried at random, then the vacant ones, and the rest only if need be.
 */
static bool search_slots(const struct presence *presence, int fd, int *index)
{
    const struct record *record = presence->ledger.record;
    uint32_t used = record_slots_used(record);
    bool is_crowd = used > RANDOM_TRIES;
    uint64_t seed = (uint64_t)clock_now_ns();
    for (unsigned tries = 0; is_crowd && tries < RANDOM_TRIES; tries++) {
        if (try_slot(presence, fd, (int)(hash_u64(seed + tries) % used), index))
            return true;
    }
    for (int slot = 0; is_crowd && slot < LEDGER_MOST_SLOTS; slot++) {
        if (atomic_load(&record->slots[slot].generation) % 2 == 0 &&
            try_slot(presence, fd, slot, index))
            return true;
    }
    for (int slot = 0; slot < LEDGER_MOST_SLOTS; slot++) {
        if (try_slot(presence, fd, slot, index))
            return true;
    }
    return false;
}

int presence_add_slot(struct presence *presence, int gpu, struct error *error)
{
    int fd = lock_fd(presence);
    int index = -1;
    if (fd >= 0 && !search_slots(presence, fd, &index)) {
        fail(error, "%s is full: a tenant has room for %d processes on one GPU",
             presence->ledger.path, LEDGER_MOST_SLOTS / 2);
    } else if (index < 0) {
        fail(error, "cannot lock %s: %m", presence->ledger.path);
    } else {
        presence->owned[index] = true;
        fill_slot(presence->ledger.record, index, gpu, gpu < 0 ? index : presence->first_slot);
    }
    return index;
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
