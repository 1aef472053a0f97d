/* Recognises the driver among the loaded objects, and says what stands in for its functions. */
#ifndef TRANCHE_PRELOAD_BINDING_H
#define TRANCHE_PRELOAD_BINDING_H

#include "driver/driver.h"

#include <link.h>

/* The hook for an exported name, or HOOK_COUNT. */
enum hook_id hook_named(const char *symbol);

/* What the program gets where the bare program gets `real` for this hook: our wrapper if `real` is
 * the driver's, and otherwise `real`. May bind the driver, and then clears dlerror. */
void *hook_substitute(enum hook_id id, void *real);

/* A handle, for the caller to close, on the first loaded driver that is not the toolkit's stub; or
 * NULL. Loads and binds nothing. */
struct link_map *open_working_driver(void);

#endif
