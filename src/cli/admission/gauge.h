/* Reading the cards' memory again and again. Starting NVML can take seconds, so it is kept started
 * between readings; and it pins the driver, so it is let go as soon as none is due. */
#ifndef TRANCHE_CLI_ADMISSION_GAUGE_H
#define TRANCHE_CLI_ADMISSION_GAUGE_H

#include "driver/nvml.h"

/* Zero it first. */
struct gauge {
    bool started;
};

bool gauge_read(struct gauge *gauge, struct card_list *reading, struct error *error);
void gauge_rest(struct gauge *gauge);

#endif
