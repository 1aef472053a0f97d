/* The driver numbers processes as the asker's PID namespace does, and knows no others. */
#ifndef TRANCHE_SIM_MACHINE_PIDS_H
#define TRANCHE_SIM_MACHINE_PIDS_H

#include <stdint.h>

/* It takes a look in /proc, so ask once for a whole list. */
uint32_t pids_own_namespace(void);

/* For the process that has just taken the slot, before it writes its PID. */
void pids_announce(int slot);

/* The PID here of the slot's process, or 0 if it has none. */
int pids_of_slot(int slot, uint32_t own_namespace);

#endif
