/* Code with large global variables. A library takes them in each context at its first use there,
 * which cannot be undone, so their size is read from the image when it is loaded. The caller holds
 * no lock. */
#ifndef TRANCHE_TENANT_MEMORY_VARIABLES_H
#define TRANCHE_TENANT_MEMORY_VARIABLES_H

#include "tenant/memory/measure.h"

/* Of an image in memory or in a file; 0 if they are small, or there is no quota to refuse them. */
uint64_t variables_bytes(const void *image, const char *path);

/* For a call that loads code with these variables. */
struct forecast variables_forecast(uint64_t bytes);

bool variables_load_eagerly(void);

bool variables_add_library(CUlibrary library, uint64_t bytes);
void variables_remove_library(CUlibrary library);

/* What a new context takes for them at once. */
uint64_t variables_eager_bytes(void);

/* NULL unless the kernel's library has large variables. */
CUlibrary variables_library_of(CUkernel kernel);

/* What the library has yet to take in the context; 0 for NULL. */
uint64_t variables_due_bytes(CUlibrary library, CUcontext context);
void variables_note_taken(CUlibrary library, CUcontext context);

/* The caller holds session.lock. */
void variables_end_context(CUcontext context);

#endif
