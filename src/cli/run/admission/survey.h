/* The cards as one request sees them: their room, and the rivals for it. */
#ifndef TRANCHE_CLI_RUN_ADMISSION_SURVEY_H
#define TRANCHE_CLI_RUN_ADMISSION_SURVEY_H

#include "cli/run/gpus.h"
#include "ledger/census.h"

/* Who is counted beside the promises already made. Each includes those before it. */
enum rivals {
    RIVALS_NONE,
    RIVALS_QUEUE,   /* earlier waiters, if we would wait too */
    RIVALS_EARLIER, /* claims by runs that came before us */
    RIVALS_ALL      /* every claim */
};

/* Set the first four fields and zero the rest. */
struct survey {
    const struct gpu_choice *gpus;
    const char *directory;
    bool queues;
    bool oversubscribes;

    struct tenant_spec promisee;
    struct ticket ticket; /* its cards are those of `candidates` */
    const struct card *candidates[NVML_MOST_CARDS];

    struct ticket_view self; /* our ticket, as of the census */
    struct census census;
    bool measured;
    uint64_t outside_bytes[NVML_MOST_CARDS]; /* by the card's index */
};

/* Says whose quota is asked for, and so which of the chosen cards have to be looked at. */
void survey_aim(struct survey *survey, const struct tenant_spec *promisee);

/* Reads the records and tickets again. The first call also does as survey_measure, with the figures
 * that the cards were chosen by. */
bool survey_take(struct survey *survey, struct error *error);

/* Works out what is used outside any quota. The reading and the census must be of the same moment,
 * or a tenant's own memory would be taken for a stranger's. */
void survey_measure(struct survey *survey, const struct card_list *reading);

/* The card's room and our quota there. The quota is 0 where the tenant has the card already. */
struct offer survey_offer(const struct survey *survey, const struct card *card, enum rivals rivals);

/* Whether this ticket is counted against us on the card. */
bool survey_is_rival(const struct survey *survey, size_t ticket, const struct gpu_uuid *uuid,
                     enum rivals rivals);

#define SURVEY_EVERY_CARD UINT64_MAX

struct placement {
    uint64_t cards;              /* bit i: candidates[i] */
    bool fits;                   /* on all of them */
    bool held;                   /* the tenant has them all already */
    const struct card *tightest; /* the one with least left, of those that it lacks */
};

/* Where the request would go. */
struct placement survey_place(const struct survey *survey, enum rivals rivals);

/* How it would fare on given cards. */
struct placement survey_try(const struct survey *survey, uint64_t cards, enum rivals rivals);

/* Whether the promises and the queue leave room, whatever else is on the cards. */
bool survey_fits_on_paper(const struct survey *survey);

#endif
