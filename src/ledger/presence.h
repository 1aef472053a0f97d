/* A CUDA process's place in a tenant. The caller serialises all calls on one presence. */
#ifndef TRANCHE_LEDGER_PRESENCE_H
#define TRANCHE_LEDGER_PRESENCE_H

#include "ledger/ledger.h"

struct presence {
    struct ledger ledger;
    int lock_fd; /* holds our slots' locks; never reaches a child */
    int first_slot;
    bool owned[LEDGER_MOST_SLOTS]; /* the kernel does not report our own locks to us */
};

/* Lists this process in the tenant that `presence->ledger` holds. */
bool presence_enter(struct presence *presence, struct error *error);

/* Takes a slot for this process's use of a GPU, given its index in the record; -1 on failure. */
int presence_add_slot(struct presence *presence, int gpu, struct error *error);

/* Refunds the slots on that GPU whose owners have ended. */
void presence_reap(struct presence *presence, int gpu);

/* In a child after fork: lets go of the parent's locks, and refunds nothing. */
void presence_abandon(struct presence *presence);

#endif
