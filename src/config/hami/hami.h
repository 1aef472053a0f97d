/* A container's share as HAMi, Volcano and KAI give it: in HAMi-core's variables. */
#ifndef TRANCHE_CONFIG_HAMI_HAMI_H
#define TRANCHE_CONFIG_HAMI_HAMI_H

#include "base/card_limits.h"
#include "base/error.h"
#include "base/format.h"
#include "base/log.h"

#include <limits.h>
#include <stddef.h>

enum {
    HAMI_MOST_CARDS = 16,
    HAMI_UUID_BYTES = sizeof "GPU-01234567-0123-0123-0123-0123456789ab"
};

struct hami {
    char name[TENANT_NAME_BYTES]; /* the container's tenant; empty if no variable asks for one */
    bool is_identified;           /* by variables; a mount namespace may be a whole machine's */
    struct short_text variable;   /* one of those that ask for the tenant, for messages */
    struct limits limits;         /* those that hold on every card */

    /* By index; zero where a card has nothing tighter than `limits`. The last entry is for cards
     * with a higher index. */
    struct card_limits cards[HAMI_MOST_CARDS + 1];
    bool cards_have_quota;
    bool cards_have_cap;

    /* The cards that the scheduler chose, in the order of its variables. May be empty. */
    size_t listed_count;
    char listed[HAMI_MOST_CARDS][HAMI_UUID_BYTES];

    char cache_path[PATH_MAX]; /* empty when not given */
    bool has_log_level;
    enum log_level log_level;
};

/* On failure the error names the variable. */
bool hami_read(struct hami *hami, struct error *error);

/* Makes the quota and the cap that hold on every card part of each card's own. */
void hami_move_to_cards(struct hami *hami);

/* The state directory for such a container; NULL where nothing is shared with the node. */
const char *hami_state_dir(void);

static inline bool hami_limits_cards(const struct hami *hami)
{
    return hami->cards_have_quota || hami->cards_have_cap;
}

/* A card's index by the scheduler's list, or -1. NVML's index stands in for it then. */
int hami_listed_index(const struct hami *hami, const char *uuid);

/* A card whose index is not known, -1, gets the tightest limits of any. */
struct card_limits hami_card_limits(const struct hami *hami, int index);

#endif
