/* The tenant of a process that was given no name. */
#ifndef TRANCHE_TENANT_IDENTITY_H
#define TRANCHE_TENANT_IDENTITY_H

#include "base/limits.h"

/* Names it after the topmost ancestor that was started with the library and the same limits, so
 * that workers share their parent's allowance though nothing in their environment was changed. */
void identity_name(char name[TENANT_NAME_BYTES]);

#endif
