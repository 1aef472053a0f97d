/* The tenant of a process that was given no name. */
#ifndef TRANCHE_TENANT_IDENTITY_H
#define TRANCHE_TENANT_IDENTITY_H

#include "base/limits.h"

/* Names it after the topmost ancestor that was started with the library and the same limits, so
 * that workers share their parent's allowance though nothing in their environment was changed. An
 * orphan has no such ancestor, and joins the tenant whose lease it inherited. */
void identity_name(char name[TENANT_NAME_BYTES], const struct limits *limits);

#endif
