#include "machine/shares.h"

#include "machine/machine.h"

/* The strongest hold of a live process other than `ignored`. */
static enum hold strongest_hold(const struct share *share, int ignored, int *holder)
{
    enum hold strongest = HOLD_NONE;
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        enum hold hold = share->holds[slot];
        if (hold > strongest && slot != ignored && machine_is_alive(slot)) {
            strongest = hold;
            *holder = slot;
        }
    }
    return strongest;
}

static bool others_hold(const struct share *share)
{
    return strongest_hold(share, own_slot, &(int){NOBODY}) != HOLD_NONE;
}

/* Of two processes that want one entry at once, at least one sees the other's hold. */
static bool claim(struct share *share)
{
    if (share->holds[own_slot] != HOLD_NONE || others_hold(share))
        return false;
    share->holds[own_slot] = HOLD_OWNER;
    if (!others_hold(share))
        return true;
    share->holds[own_slot] = HOLD_NONE;
    return false;
}

bool share_create(int card, uint64_t bytes, struct share_name *name)
{
    for (uint64_t index = 0; index < SHARE_COUNT; index++) {
        struct share *share = &machine->shares[index];
        if (!claim(share))
            continue;
        raise_to(&machine->shares_in_use, index + 1);
        *name = (struct share_name){index, ++share->generation, bytes, card};
        share->card = card;
        share->bytes = bytes;
        return true;
    }
    return false;
}

static bool is_named(const struct share *share, const struct share_name *name)
{
    return name->generation && share->generation == name->generation &&
           share->bytes == name->bytes && share->card == name->card;
}

bool share_join(const struct share_name *name)
{
    if (name->index >= SHARE_COUNT)
        return false;
    struct share *share = &machine->shares[name->index];
    if (!is_named(share, name) || share->holds[own_slot] != HOLD_NONE)
        return false;
    share->holds[own_slot] = HOLD_IMPORTER;
    if (others_hold(share) && is_named(share, name))
        return true;
    share->holds[own_slot] = HOLD_NONE;
    return false;
}

void share_set_hold(const struct share_name *name, enum hold hold)
{
    if (name->generation)
        machine->shares[name->index].holds[own_slot] = (unsigned char)hold;
}

bool shares_any_held(void)
{
    for (uint64_t index = 0; index < machine->shares_in_use; index++) {
        if (machine->shares[index].holds[own_slot] != HOLD_NONE)
            return true;
    }
    return false;
}

void shares_forget(int slot)
{
    for (uint64_t index = 0; index < machine->shares_in_use; index++)
        machine->shares[index].holds[slot] = HOLD_NONE;
}

uint64_t shares_inherited_bytes(int card, int slot, enum hold weakest)
{
    uint64_t sum = 0;
    for (uint64_t index = 0; index < machine->shares_in_use; index++) {
        const struct share *share = &machine->shares[index];
        int holder = NOBODY;
        enum hold hold = share->card == card ? strongest_hold(share, NOBODY, &holder) : HOLD_NONE;
        if (hold >= weakest && hold != HOLD_OWNER && (slot == NOBODY || slot == holder))
            sum += share->bytes;
    }
    return sum;
}
