/* Finds the driver's libraries among the loaded objects, and says what stands in for their
 * functions. */
#ifndef TRANCHE_PRELOAD_BINDING_H
#define TRANCHE_PRELOAD_BINDING_H

#include "preload/library.h"

/* What the program gets where the bare program gets `real` for this hook: our wrapper if `real` is
 * the library's, and otherwise `real`. May bind the library, and then clears dlerror. */
void *hook_substitute(struct hook hook, void *real);

/* A handle, for the caller to close, on the first loaded copy that is not the toolkit's stub; or
 * NULL. Loads and binds nothing. */
struct link_map *open_working_copy(const struct library *library);

#endif
