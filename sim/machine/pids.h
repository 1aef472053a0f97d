/* The driver numbers processes as the asker's PID namespace does, and knows no others. */
#ifndef TRANCHE_SIM_MACHINE_PIDS_H
#define TRANCHE_SIM_MACHINE_PIDS_H

/* For the process that has just taken the slot, before it writes its PID. */
void pids_announce(int slot);

/* The PID here of the slot's process, or 0 if it has none. */
int pids_of_slot(int slot);

#endif
