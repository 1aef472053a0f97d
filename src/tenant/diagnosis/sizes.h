/* Causes in the sizes that a launch asked for. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_SIZES_H
#define TRANCHE_TENANT_DIAGNOSIS_SIZES_H

#include "tenant/diagnosis/finding.h"
#include "tenant/diagnosis/suspect.h"

/* Each looks only for what would give the finding's result, and says whether it found that. */

/* Of the grid, the block, its shared memory and the arguments. */
bool sizes_explain(struct finding *finding, const struct suspect *suspect);

/* Of blocks that must run together: a cluster, or a cooperative grid. */
bool crowds_explain(struct finding *finding, const struct suspect *suspect);

#endif
