/* Causes in the memory that a launch takes: for its threads' stacks, its code or its graph. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_STACK_H
#define TRANCHE_TENANT_DIAGNOSIS_STACK_H

#include "tenant/diagnosis/finding.h"
#include "tenant/diagnosis/suspect.h"
#include "tenant/memory/room.h"

bool stack_was_refused(const struct refusal *refusal);

/* The quota has refused it. The function is NULL if it is not known. */
void stack_explain_refusal(struct finding *finding, const struct refusal *refusal,
                           CUfunction function);

/* Whether the driver has refused its stack. */
bool stack_explain(struct finding *finding, const struct suspect *suspect);

#endif
