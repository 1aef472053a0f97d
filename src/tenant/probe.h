/* Finding the time slices that other processes get while we have work on the GPU, so that they are
 * left out of the bill (policy/absence.h). A process that is alone on its card sends no probe, nor
 * does a concurrent one beside other clients of its MPS server, which take no slices from it.
 *
 * The exception works in several contexts. Each event of its streams may then wait for a switch, so
 * none shows what time it is on the GPU. While its cap holds it back, a rare probe does that and
 * nothing else. */
#ifndef TRANCHE_TENANT_PROBE_H
#define TRANCHE_TENANT_PROBE_H

#include "driver/driver.h"
#include "policy/absence.h"
#include "policy/reading.h"

struct context;

/* One for each context, under meter_lock. */
struct probe {
    CUstream stream; /* ours alone; it and the event end with the context */
    CUevent event;
    bool failed;
    bool in_call;     /* the helper is in the driver with them, and has let go of the lock */
    bool tells_time;  /* the one in flight is only for the clock */
    int64_t made_ns;  /* before the event was recorded */
    int64_t asked_ns; /* and after; 0 once it has been read */
    struct own_launch overtaker; /* the last to end while it was still to be reached */
    int64_t looked_ns;           /* for neighbours */
    int64_t suspicious_until_ns; /* of a sample that was believed for want of absences */
    bool has_neighbours;
    struct {
        uint64_t bytes;
        int64_t since_ns;
    } others; /* what the rest of the card holds, roughly; the helper's, in a concurrent tenant */
    struct absences absences;
};

/* For the helper: sends the probes that are due, and returns when the next is. */
int64_t probes_tick(int64_t now_ns);

/* The rest need meter_lock. */

/* Reads the probe if it has been reached. The context is current. */
void probe_read(struct context *context);

/* The same, and holds the absences against a launch that has ended. */
void probe_check(struct context *context, struct own_launch launch);

/* Whether the sample's overrun is likely a neighbour's slice, which its correction would bill again
 * for each launch that it stands for. */
bool probe_discredits(struct context *context, struct sample sample, int64_t predicted_ns);

/* While this holds, no context may end. */
bool probes_are_in_call(void);

/* Destroys the stream, which must not outlast a green context. The next probe makes another. */
void probe_discard(struct context *context);

/* Up to when it is known whether the context had the GPU. */
int64_t probe_known_until_ns(const struct context *context, int64_t now_ns);

#endif
