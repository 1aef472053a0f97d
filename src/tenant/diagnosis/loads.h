/* Code that was built for another GPU. It fails where it is loaded, or where a kernel is looked up
 * in it, and the program then seldom gets as far as a launch. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_LOADS_H
#define TRANCHE_TENANT_DIAGNOSIS_LOADS_H

#include "tenant/diagnosis/finding.h"
#include "tenant/memory/intake.h"

/* Whether that is why a function or a kernel failed to launch. */
bool loads_explain(struct finding *finding, CUfunction function);

/* After a call that loads, unloads or looks up, whatever its result. */
void loads_review(const struct intake *intake, CUresult result);

CUresult loads_get_kernel(cuLibraryGetKernel_fn real, CUkernel *kernel, CUlibrary library,
                          const char *name);

#endif
