/* What can be read from GPU code before the driver has it: PTX, a cubin or a fat binary. */
#ifndef TRANCHE_DRIVER_IMAGE_H
#define TRANCHE_DRIVER_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The driver is given no size with an image in memory, and trusts its headers, as we then do. */
#define IMAGE_UNKNOWN_BYTES SIZE_MAX

/* The size of its global variables. It is a forecast, and 0 for whatever we cannot read, such as a
 * compressed cubin. PTX ends with a zero byte. `architecture` is the card's compute capability,
 * such as 90. */
uint64_t image_variable_bytes(const void *image, size_t image_bytes, unsigned architecture);
uint64_t image_file_variable_bytes(const char *path, unsigned architecture);

struct image_source {
    const void *image; /* or else the path */
    const char *path;
    bool is_preserved; /* the program keeps the image while the code is loaded */
};

/* The architectures that an image was built for, each once. None if they cannot all be read. */
struct targets {
    int count;
    struct target {
        uint16_t architecture;
        bool is_ptx;
        bool is_specific; /* as sm_90a, which runs on no later card */
    } list[24];
};

struct targets image_targets(struct image_source source);
bool targets_run_on(const struct targets *targets, unsigned architecture);

#endif
