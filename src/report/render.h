/* The forms of a snapshot. Callers check their stream for write errors. */
#ifndef TRANCHE_REPORT_RENDER_H
#define TRANCHE_REPORT_RENDER_H

#include "report/snapshot.h"

#include <stdio.h>

bool render_text(const struct snapshot *snapshot, FILE *out, struct error *error);
bool render_json(const struct snapshot *snapshot, FILE *out, struct error *error);

/* What each tenant used, as lines on stderr. `elapsed_ns` is the tenant's age, or 0 if unknown. */
void render_summary(const struct snapshot *snapshot, int64_t elapsed_ns);

#endif
