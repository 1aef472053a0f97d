/* The tenant that an NVML query is about, with those that it is nested in. Asking makes the process
 * no member of it. */
#ifndef TRANCHE_TENANT_VIEW_SUBJECT_H
#define TRANCHE_TENANT_VIEW_SUBJECT_H

#include "config/hami/hami.h"
#include "driver/nvml_real.h"
#include "ledger/glance.h"

struct subject {
    int levels;
    int listed_level; /* whose processes are shown: the user's, to a monitor in no tenant */
    struct glance glances[LEDGER_MOST_LEVELS]; /* with no descriptor where only limits are known */
    bool blind;                                /* some of the tenant's use cannot be read */
    const struct hami *hami;                   /* NULL unless it gives cards quotas of their own */
    int hami_level;
    int saved_errno;
    int cancel_state;
};

/* False, with nothing to close, when no memory quota applies and NVML is to be left as it is.
 * Closing restores errno, and the thread cannot be cancelled in between. */
bool subject_open(struct subject *subject);
void subject_close(struct subject *subject);

/* What each level holds of one card. */
struct subject_card {
    bool is_instance; /* a MIG instance */
    struct glimpse glimpses[LEDGER_MOST_LEVELS];
};

/* `visit`, unless NULL, gets the processes of the tenant itself, which include those of the tenants
 * nested in it. A failure makes the subject blind. */
void subject_read_card(struct subject *subject, nvmlDevice_t device, struct subject_card *card,
                       holder_visitor visit, void *data);

/* Says that the view falls short, if a quota applies and nothing of the kind was said before. */
void subject_note_gap(const char *cause);

#endif
