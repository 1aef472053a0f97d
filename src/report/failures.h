/* A tenant's failed launches, as text. */
#ifndef TRANCHE_REPORT_FAILURES_H
#define TRANCHE_REPORT_FAILURES_H

#include "base/symbol.h"
#include "report/snapshot.h"

#include <stdio.h>

/* Safe to show, as a label is. */
struct explanation {
    char text[SYMBOL_SHOWN_BYTES + 1 + (4 * sizeof((struct failure_text){0}.reason))];
};

/* Empty if no launch has failed, or none was explained. A C++ name costs a short-lived child
 * process, so a watcher does not call this at every look. */
struct explanation failures_explain_last(const struct tenant_row *row);

/* "1 launch failed", "3 launches failed" */
struct label failures_count(const struct tenant_row *row);

/* A paragraph for each tenant that has any. */
void failures_print(const struct snapshot *snapshot, FILE *out);

#endif
