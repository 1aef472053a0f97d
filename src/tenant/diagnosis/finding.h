/* What was found out about a failure, and how it is made known. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_FINDING_H
#define TRANCHE_TENANT_DIAGNOSIS_FINDING_H

#include "driver/driver.h"
#include "ledger/ledger.h"
#include "policy/shape.h"

struct finding {
    CUresult result;
    enum cause cause;
    bool is_told; /* another line has just said as much */
    struct failure_text text;
    size_t length; /* of the reason */
};

/* The reason begins with `opening`, which follows a kernel's name. */
void finding_begin(struct finding *finding, CUresult result, const char *opening);
/* Does nothing with NULL. */
void finding_name(struct finding *finding, const char *name);
void finding_say(struct finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Counts it at every level of the tenant, and prints it if its kernel and cause are news. `unnamed`
 * stands for a kernel that has no name. */
void finding_announce(struct finding *finding, const char *unnamed);

/* NULL if it cannot. It is in preload/demangle.c, with what reads loaded objects. */
char *finding_demangle(const char *name);

#endif
