/* The guarantee and the priority by which this process takes its turns. */
#ifndef TRANCHE_TENANT_TURNS_TERMS_H
#define TRANCHE_TENANT_TURNS_TERMS_H

#include "policy/turns/seat.h"

/* Sets the seat's tenant, family, guarantees and priority from the records as they are now. */
void terms_fill(struct seat *seat);

#endif
