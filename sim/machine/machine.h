/* The file that the processes of one simulated machine share. All zeros is an idle machine. No
 * process waits for another here but at a mailbox, so any may be killed or stopped at any
 * instruction. */
#ifndef TRANCHE_SIM_MACHINE_MACHINE_H
#define TRANCHE_SIM_MACHINE_MACHINE_H

#include "machine/activity.h"
#include "machine/clients.h"
#include "machine/mailbox.h"
#include "machine/mig.h"
#include "machine/schedule.h"
#include "machine/settings.h"
#include "machine/shares.h"
#include "machine/visible.h"

#include <limits.h>
#include <stdatomic.h>

enum {
    HISTORY_CHANGES = 1 << 16,
    SCHEDULE_WORDS = sizeof(struct schedule) / sizeof(uint64_t)
};

struct shared_card {
    /* A process writes a new schedule into whichever of its two drafts is not current, and then
     * swaps it in. This holds the draft's index, under a count of swaps. */
    _Atomic uint64_t current;
    _Atomic uint64_t used_bytes[SLOT_COUNT];
    _Atomic uint64_t contexts[SLOT_COUNT];
    _Atomic uint64_t peak_bytes; /* the most that all processes have held at once */
    struct card_activity activity;
    struct sm_claim sm_claims[SLOT_COUNT];
    _Atomic uint64_t drafts[2 * SLOT_COUNT][SCHEDULE_WORDS];
    _Atomic uint64_t history[HISTORY_CHANGES];
};

struct machine {
    _Atomic uint64_t last_slot;  /* no later one was ever taken */
    atomic_int pids[SLOT_COUNT]; /* each in its own namespace: see machine/pids.h */
    atomic_uint pid_namespaces[SLOT_COUNT];
    struct mailbox mailboxes[SLOT_COUNT];
    struct client clients[SLOT_COUNT];
    struct card_list served[SLOT_COUNT]; /* by an MPS server, before it takes any client */
    struct shared_card cards[MAX_CARDS];
    _Atomic uint64_t shares_in_use; /* no later entry ever was */
    struct share shares[SHARE_COUNT];
};

extern struct machine *machine;
extern int own_slot; /* NOBODY until machine_join */

/* TRANCHE_SIM_DIR or its default. False if the path is too long. */
bool machine_directory(char path[PATH_MAX]);

bool machine_open(struct error *error);

/* Takes a slot, held by a lock that the kernel drops when the process ends or execs. */
bool machine_join(struct error *error);

/* For the child of a fork, which would otherwise keep its parent's slot alive. */
void machine_close(void);

bool machine_is_alive(int slot);

/* The right to ask at a slot's mailbox, which ends with the process. The first does not wait. */
bool machine_take_mailbox(int slot);
void machine_leave_mailbox(int slot);

/* NVML's figure for a process, which is 0 if it has no context there. A dead one holds nothing. */
uint64_t machine_process_bytes(int card, int slot);

/* What this process holds, whether NVML says so or not. */
uint64_t machine_held_bytes(int card);

/* What all processes hold, and what the driver keeps for their contexts. */
uint64_t machine_used_bytes(int card);

bool machine_take_bytes(int card, uint64_t bytes);
void machine_return_bytes(int card, uint64_t bytes);

/* A context takes its model's bytes, and gives back what it has come to hold. */
bool machine_add_context(int card);
void machine_remove_context(int card, uint64_t bytes);

/* All that this process has taken from a card. */
struct holding {
    uint64_t bytes, contexts;
};
struct holding machine_holding(int card);
bool machine_take_holding(int card, struct holding holding);
void machine_return_holding(int card, struct holding holding);

static inline int machine_last_slot(void)
{
    return (int)min_u64(machine->last_slot, SLOT_COUNT - 1);
}

static inline void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = *highest;
    while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value))
        continue;
}

#endif
