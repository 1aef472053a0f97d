/* Whether this user can run under MPS here. Nothing in this header starts a daemon. */
#ifndef TRANCHE_CLI_CONCURRENT_MPS_H
#define TRANCHE_CLI_CONCURRENT_MPS_H

#include "driver/facts.h"
#include "driver/variables.h"

#include <limits.h>

#define MPS_CONTROL "nvidia-cuda-mps-control"
#define MPS_SERVER "nvidia-cuda-mps-server"

/* Each error gives the cause, then "; " and what would work. */

/* Gives the absolute path of the control program. It looks on PATH, then beside the libraries on
 * LD_LIBRARY_PATH, and then where drivers and container runtimes put their tools. */
bool mps_find_control(char path[PATH_MAX], struct error *error);

/* Fails if the driver or the card is too old, or if another user's server is on the card. */
bool mps_check_card(const struct driver_facts *facts, const struct card_facts *card,
                    const char *state_dir, struct error *error);

#endif
