/* A library opened with RTLD_DEEPBIND finds the driver and libc before it finds us. These point it
 * back at us, and leave its deep binding of every other symbol alone. */
#ifndef TRANCHE_PRELOAD_DEEPBIND_H
#define TRANCHE_PRELOAD_DEEPBIND_H

#include "base/loaded.h"

/* Redirects the imports of `root`, a handle from dlopen, and of the objects loaded after it.
 * Returns whether any import needed that. */
bool deepbind_redirect(struct link_map *root);

/* Constructors run before the imports can be redirected. This replaces the addresses of hooked
 * driver functions that they left in the object's own variables. */
void deepbind_replace_cached(const struct loaded *object);

#endif
