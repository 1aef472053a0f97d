/* Who has been promised what on each card, and who is asking: all users' records and tickets. */
#ifndef TRANCHE_LEDGER_CENSUS_H
#define TRANCHE_LEDGER_CENSUS_H

#include "ledger/ticket.h"
#include "policy/room.h"

/* One tenant on one card. */
struct holding {
    struct tenant_spec spec;
    uint32_t uid;
    struct gpu_uuid uuid;
    bool is_instance;
    uint64_t card_bytes; /* as its record has it */
    uint64_t charged_bytes;
    struct partition partition;
    bool claiming;   /* its groups may still move */
    bool unrecorded; /* so far only a granted ticket gives it this card */

    /* What a granted ticket raises the promises to, for it and those nested in it together. */
    uint64_t granted_bytes;
    uint32_t granted_ppm;

    /* These follow from the holdings of its parents and children. */
    uint64_t used_bytes; /* what is charged, less what has been evicted */
    bool evicted;        /* it or a tenant that it is nested in; then it is promised nothing */
    bool covered; /* a tenant that it is nested in has a quota here, and counts its use too */
    bool guarantee_covered; /* such a tenant has a guarantee here */
};

/* Zero it first. */
struct census {
    size_t holding_count;
    struct holding *holdings;
    size_t ticket_count;
    struct ticket_view *tickets; /* earliest first */
    struct error unreadable;     /* why the first record that is left out was, or "" */
    bool out_of_memory;
};

/* Replaces the census with one of now, which leaves out the ticket `own`. A granted ticket counts
 * as a holding, unless it is for the same tenant as `own`: a late grant can still be given back, so
 * nobody may ride on it. Each record also goes to `visit`. Both `own` and `visit` may be NULL. */
bool census_take(struct census *census, const char *directory, const struct ticket *own,
                 ledger_visitor visit, void *data, struct error *error);

void census_free(struct census *census);

/* Sets `out_of_memory` if it cannot. */
void census_add(struct census *census, const struct holding *holding);

/* The indices of the holdings that this one is nested in, innermost first, and their count. A chain
 * of parents that does not end is damage, and excuses nobody. */
size_t census_list_outer(const struct census *census, const struct holding *holding,
                         size_t outer[LEDGER_MOST_LEVELS]);

/* Copies the holdings alone, into a zeroed census. */
bool census_copy(struct census *copy, const struct census *census, struct error *error);

/* Makes the census what it would be if this user's tenant had those limits and that run state. */
void census_suppose(struct census *census, uint32_t uid, const struct tenant_spec *spec);

/* The promises on a card. `outside_bytes` is left at 0. */
struct room census_room(const struct census *census, const struct gpu_uuid *uuid,
                        uint64_t usable_bytes);

/* The sum of the guarantees promised on a card. It can exceed WHOLE_PPM. */
uint64_t census_guaranteed_ppm(const struct census *census, const struct gpu_uuid *uuid);

/* The part of a card's promises that is made to this holding and to those nested in it. */
struct room census_family_room(const struct census *census, const struct holding *head,
                               uint64_t usable_bytes);

/* The holding whose guarantee this one's was given out of: the nearest around it that has one of
 * its own. NULL if there is none, or if this one has no guarantee of its own. */
const struct holding *census_sponsor(const struct census *census, const struct holding *holding);

/* The sum of the guarantees that were given out of this holding's. It can exceed that. */
uint64_t census_sponsored_ppm(const struct census *census, const struct holding *sponsor);

/* The room that one holding takes of such a card. */
struct room holding_room(const struct holding *holding, uint64_t usable_bytes);

/* That tenant's holding on the card, or NULL. */
const struct holding *census_find(const struct census *census, uint32_t uid, const char *name,
                                  const struct gpu_uuid *uuid);

#endif
