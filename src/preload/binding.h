/* Recognises the driver among the loaded objects, and says what stands in for its functions. */
#ifndef TRANCHE_PRELOAD_BINDING_H
#define TRANCHE_PRELOAD_BINDING_H

#include "driver/driver.h"

/* The hook for an exported name, or HOOK_COUNT. */
enum hook_id hook_named(const char *symbol);

/* What the program gets where the bare program gets `real` for this hook: our wrapper if `real` is
 * the driver's, and otherwise `real`. May bind the driver, and then clears dlerror. */
void *hook_substitute(enum hook_id id, void *real);

/* Whether a driver is loaded and cuInit has succeeded in it. Binds nothing. */
bool loaded_driver_is_initialised(void);

#endif
