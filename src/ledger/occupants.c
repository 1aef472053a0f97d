#include "ledger/occupants.h"

#include "ledger/beacon.h"
#include "ledger/file.h"
#include "ledger/slots.h"

_Static_assert((int)IMMOVABLE_COUNT == (int)RECORD_IMMOVABLE_KINDS, "as in a record");

void occupant_count(const struct presence *presence, enum immovable kind, int change)
{
    struct record_slot *slot = &presence->ledger.record->slots[presence->first_slot];
    atomic_fetch_add(&slot->immovables[kind], (uint32_t)change);
}

struct reader {
    struct occupants *occupants;
    int directory_fd;
    uint64_t inode;
    uint16_t number_of[LEDGER_MOST_SLOTS]; /* by a process's first slot: 1 + its index, or 0 */
};

static void add_slot(const struct record_slot *slot, void *data)
{
    struct reader *reader = data;
    struct occupants *occupants = reader->occupants;
    uint16_t *number = &reader->number_of[slot->process];
    if (!*number) {
        occupants->each[occupants->count++] = (struct occupant){
            .pid = slot->pid,
            .beacon_pid = beacon_find(reader->directory_fd, reader->inode, slot->process)};
        *number = (uint16_t)occupants->count;
    }
    struct occupant *occupant = &occupants->each[*number - 1];
    for (size_t kind = 0; kind < IMMOVABLE_COUNT; kind++)
        occupant->immovables[kind] += slot->immovables[kind];
    if (slot->gpu > 0) {
        occupant->reserved_bytes[slot->gpu - 1] += slot->reserved_bytes;
        occupant->used_bytes[slot->gpu - 1] += slot_used_bytes(slot);
    }
}

/* A GPU is entered before any slot names it, so the GPUs are read last. */
bool occupants_read(const struct ledger *ledger, struct occupants *occupants, struct error *error)
{
    const struct record *record = ledger->record;
    struct reader reader = {.occupants = occupants,
                            .directory_fd = beacon_open_directory(ledger->path),
                            .inode = ledger->inode};
    occupants->count = 0;
    bool whole = slots_visit(ledger->lease_fd, record_slots_used(record), add_slot, &reader) ||
                 file_fail_read(ledger->path, error);
    beacon_close_directory(reader.directory_fd);
    for (size_t i = 0; i < LEDGER_MOST_GPUS; i++) {
        uint64_t words[2] = {record->gpus[i].uuid[0], record->gpus[i].uuid[1]};
        memcpy(occupants->gpus[i].bytes, words, sizeof words);
    }
    return whole;
}
