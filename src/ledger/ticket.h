/* A command that is asking for room: the file <uid>.<unique>.ticket in the state directory.
 *
 * Like a record, it is an ABI, is written only by its owner, and lives while byte 0 is locked.
 * Until it is granted it also lapses unless it is renewed, so a stopped run is in nobody's way. */
#ifndef TRANCHE_LEDGER_TICKET_H
#define TRANCHE_LEDGER_TICKET_H

#include "ledger/ledger.h"

/* How long a renewal lasts, and how long one may last that comes before a slow call. */
#define TICKET_LIFE_NS (600 * MILLISECOND_NS)
#define TICKET_LONGEST_LIFE_NS (3 * SECOND_NS)

enum {
    TICKET_MOST_CARDS = 64
};

/* The values are stored in tickets. */
enum ticket_stage {
    TICKET_IDLE = 0,     /* asks for nothing yet, or has stepped back */
    TICKET_WAITING = 1,  /* in the queue of each of its cards */
    TICKET_CLAIMING = 2, /* is looking for room and for rivals on the claimed cards */
    TICKET_GRANTED = 3   /* has won the claimed cards, and is entering them in the record */
};

struct ticket_body {
    uint64_t magic;
    uint8_t stage;
    uint8_t any_card; /* it needs one of its cards, not all */
    uint16_t card_count;
    int32_t pid;
    int64_t arrived_ns; /* orders the queue; all times are CLOCK_MONOTONIC */
    int64_t lapses_ns;
    uint64_t claimed; /* bit i: cards[i] */
    uint64_t memory_bytes;
    uint32_t memory_ppm;
    uint32_t compute_ppm;
    uint32_t guarantee_ppm;
    uint8_t priority;
    /* The tenant has the cards already. The memory and the guarantee are what it and those nested
     * in it would be promised in all, so they count once also when its record says the same. */
    uint8_t grows;
    uint8_t reserved[2];
    char guarantor[TENANT_NAME_BYTES]; /* the tenant that would hold the guarantee */
    char name[TENANT_NAME_BYTES];      /* the one that would hold the quota, and has the rest */
    struct gpu_uuid cards[TICKET_MOST_CARDS];

    /* An older release neither writes nor reads the rest. */
    uint32_t sms_count;
    uint32_t sms_ppm;
    char sms_holder[TENANT_NAME_BYTES]; /* the tenant that would hold the SMs */
};

#define TICKET_LEAST_BYTES 1216

_Static_assert(offsetof(struct ticket_body, sms_count) == TICKET_LEAST_BYTES,
               "the layout is an ABI");
_Static_assert(sizeof(struct ticket_body) == 1288, "the layout is an ABI");

/* Our own. Zero it, and then fill in the body from `stage` on. */
struct ticket {
    struct ticket_body body;
    bool posted;
    int fd;
    char path[PATH_MAX];
};

/* Makes the body as it is now known to others, for `life_ns`. A file that is missing is made. */
bool ticket_post(struct ticket *ticket, const char *directory, int64_t life_ns,
                 struct error *error);

/* Does nothing to a ticket that is not posted. Safe in a signal handler. */
void ticket_withdraw(struct ticket *ticket);

/* A checked copy of somebody's ticket, with the PID in our namespace where a beacon gives that. */
struct ticket_view {
    struct ticket_body body;
    uint32_t uid;
    uint64_t inode;
};

typedef void (*ticket_visitor)(const struct ticket_view *view, void *data);

/* Visits the tickets that count, other than `own`, which may be NULL. */
bool ticket_visit(const char *directory, const struct ticket *own, ticket_visitor visit, void *data,
                  struct error *error);

/* A total order on tickets, which everybody agrees on. */
bool ticket_precedes(const struct ticket_view *a, const struct ticket_view *b);

/* Whether the ticket waits for the card or has claimed it, as its stage says. */
bool ticket_is_for(const struct ticket_body *body, const struct gpu_uuid *uuid);

struct limits ticket_limits(const struct ticket_body *body);

/* Whether it asks for our own tenant of that name: for its quota, guarantee or SMs. */
bool ticket_is_ours(const struct ticket_view *view, const char *name);
bool ticket_guarantee_is_ours(const struct ticket_view *view, const char *guarantor);
bool ticket_sms_are_ours(const struct ticket_view *view, const char *holder);

/* Our ticket as others see it. */
struct ticket_view ticket_as_seen(const struct ticket *ticket);

#endif
