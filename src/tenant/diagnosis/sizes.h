/* Causes in the sizes that a launch asked for: its grid, block, shared memory and arguments. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_SIZES_H
#define TRANCHE_TENANT_DIAGNOSIS_SIZES_H

#include "tenant/diagnosis/finding.h"
#include "tenant/diagnosis/suspect.h"

/* Looks only for what would give the finding's result, and says whether it found that. */
bool sizes_explain(struct finding *finding, const struct suspect *suspect);

#endif
