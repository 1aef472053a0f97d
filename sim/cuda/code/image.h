/* A PTX text that the program has loaded, with its managed variables. A library's modules share
 * one. */
#ifndef TRANCHE_SIM_CUDA_CODE_IMAGE_H
#define TRANCHE_SIM_CUDA_CODE_IMAGE_H

#include "cuda/code/ptx.h"
#include "cuda/memory/space.h"

/* One of the two is set. */
struct source {
    const void *text;
    const char *path;
};

struct image {
    int references;
    struct ptx *ptx;
    struct space managed;
};

CUresult image_load(struct source source, struct image **image);

/* Whether its target is one that the cards can run. */
CUresult image_check_target(const struct image *image);

struct image *image_keep(struct image *image);
void image_drop(struct image *image);

/* Makes the plain variables known at these device addresses, or the managed at these host ones. */
void image_place_variables(const struct image *image, const struct space *space, CUdevice device);

/* Forgets them, and releases the space. */
void image_remove_variables(const struct space *space);

/* `plain` is NULL to find only a managed variable. */
CUresult image_variable(CUdeviceptr *address, size_t *bytes, const struct image *image,
                        const struct space *plain, const char *name);

#endif
