/* A newer driver has functions that limits should cover and that we do not know
 * (driver/coverage.h). They cannot be wrapped without their signatures, so a program that takes one
 * is warned. */
#ifndef TRANCHE_PRELOAD_GAPS_H
#define TRANCHE_PRELOAD_GAPS_H

#include <link.h>
#include <stdatomic.h>

/* The program has the driver's function of that name. Only the first call says so. */
void gaps_warn(const char *name);

/* The loader binds linked references without telling us. So if this driver has gaps, the imports
 * of all that is loaded are read now, and those of later objects at each gaps_look and at exit. */
void gaps_watch(const struct link_map *library);

/* The driver that is watched, or NULL. While it is NULL, gaps_look need not be called. */
extern const struct link_map *_Atomic gaps_watched;

void gaps_look(void);

#endif
