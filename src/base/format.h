/* Quantities as text for people. The result does not depend on the host program's locale. */
#ifndef TRANCHE_BASE_FORMAT_H
#define TRANCHE_BASE_FORMAT_H

#include <stdint.h>

struct short_text {
    char text[48];
};

/* "512 B", "1.5 GiB", "8 GiB" */
struct short_text format_bytes(uint64_t bytes);

/* "33%", "0.5%" */
struct short_text format_percent(uint32_t ppm);

#endif
