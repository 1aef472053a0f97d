/* The size of the global variables in code that is about to be loaded: PTX, a cubin, or a fat
 * binary with an uncompressed cubin. It is a forecast, and 0 for whatever we cannot read. */
#ifndef TRANCHE_DRIVER_IMAGE_H
#define TRANCHE_DRIVER_IMAGE_H

#include <stddef.h>
#include <stdint.h>

/* The driver is given no size with an image in memory, and trusts its headers, as we then do. */
#define IMAGE_UNKNOWN_BYTES SIZE_MAX

/* PTX ends with a zero byte. `architecture` is the card's compute capability, such as 90. */
uint64_t image_variable_bytes(const void *image, size_t image_bytes, unsigned architecture);
uint64_t image_file_variable_bytes(const char *path, unsigned architecture);

#endif
