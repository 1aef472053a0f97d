/* The series of users' ceilings. They are apart from the tenants', which they add up. */
#ifndef TRANCHE_REPORT_METRICS_CEILINGS_H
#define TRANCHE_REPORT_METRICS_CEILINGS_H

#include "report/metrics/style.h"
#include "report/snapshot.h"

void ceilings_expose(struct exposition *out, const struct snapshot *snapshot,
                     const struct metric_style *style);

#endif
