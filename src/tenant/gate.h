/* Where a launch waits: for a pause to end, for room in its stream, for the tenant's budget and for
 * its turn. */
#ifndef TRANCHE_TENANT_GATE_H
#define TRANCHE_TENANT_GATE_H

#include "tenant/lane.h"

enum passage {
    PASSAGE_FREE,
    PASSAGE_PACED, /* the thread slept only to keep its queue short, and the stream is still busy */
    PASSAGE_HELD
};

/* Returns when the launch may go. */
enum passage gate_pass(struct lane *lane, uint64_t hash, struct prediction prediction);

/* The thread has seen a lane finish this much predicted work; and all its lanes on a device. */
void gate_note_drained(struct lane *lane, int64_t drained_ns);
void gate_end_step(CUdevice ordinal, int64_t now_ns);

/* Whether any thread is asleep at the gate, other than for a pause. */
bool gate_is_busy(void);

#endif
