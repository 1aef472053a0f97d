/* Causes in blocks that must run together: a cluster, or a cooperative grid. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_CROWDS_H
#define TRANCHE_TENANT_DIAGNOSIS_CROWDS_H

#include "tenant/diagnosis/finding.h"
#include "tenant/diagnosis/suspect.h"

/* Looks only for what would give the finding's result, and says whether it found that. */
bool crowds_explain(struct finding *finding, const struct suspect *suspect);

#endif
