/* Signals while a ticket is posted. Those that would end the program still do, and take the ticket
 * with them. The command gets the signals as the caller had them. */
#ifndef TRANCHE_CLI_ADMISSION_INTERRUPT_H
#define TRANCHE_CLI_ADMISSION_INTERRUPT_H

#include "ledger/ticket.h"

#include <signal.h>

void interrupt_watch(struct ticket *ticket);
void interrupt_unwatch(void);

/* Holds those signals back, while there is more to undo than the ticket. */
void interrupt_defer(void);
void interrupt_allow(void);

/* As interrupt_defer, for a caller that watches nothing and puts `before` back itself. */
void interrupt_block(sigset_t *before);

/* Whether the program has been stopped and continued since the last call. */
bool interrupt_was_continued(void);

#endif
