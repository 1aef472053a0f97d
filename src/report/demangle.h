/* C++ names made readable. */
#ifndef TRANCHE_REPORT_DEMANGLE_H
#define TRANCHE_REPORT_DEMANGLE_H

#include "base/symbol.h"

/* The name may be another user's, and anything at all. */
struct shown_symbol demangle_to_show(const char *name);

#endif
