/* What a diagnosis needs and the driver will not tell later, kept from calls that succeeded. */
#ifndef TRANCHE_TENANT_DIAGNOSIS_NOTES_H
#define TRANCHE_TENANT_DIAGNOSIS_NOTES_H

#include "driver/image.h"
#include "tenant/diagnosis/finding.h"

/* These two keep nothing where the driver names its kernels, which it does from CUDA 12.3 on. */
void notes_add_name(const void *handle, const char *name);
void notes_copy_name(const void *handle, const void *from);

/* Names the finding after a function or a kernel. */
void notes_name(struct finding *finding, void *handle);

/* For cuLaunch and cuLaunchGrid. */
void notes_set_block(CUfunction function, int x, int y, int z);
void notes_set_shared(CUfunction function, unsigned bytes);

/* False if no block was set. */
bool notes_fill_shape(CUfunction function, struct shape *shape);

/* A library's code is chosen when it is first used, and its image may be gone by then. */
void notes_add_library(CUlibrary library, struct image_source source);
void notes_remove_library(CUlibrary library);
struct targets notes_targets(CUlibrary library);

/* Whether its image is part of a shared object that holds code for this architecture too. */
bool notes_has_sibling_for(CUlibrary library, unsigned architecture);

#endif
