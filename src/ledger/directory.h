/* The state directory and the files in it. */
#ifndef TRANCHE_LEDGER_DIRECTORY_H
#define TRANCHE_LEDGER_DIRECTORY_H

#include "base/error.h"

#include <stdbool.h>

/* A record under construction. */
#define DRAFT_SUFFIX ".draft"
/* See ledger/ticket.h. */
#define TICKET_SUFFIX ".ticket"
/* See ledger/board.h. */
#define BOARD_PREFIX "gpu-"
#define BOARD_SUFFIX ".board"

/* Makes the directory and its parents where they are missing. */
bool directory_make(const char *directory, struct error *error);

/* Fails if its disk is known to have no room for another record. */
bool directory_check_room(const char *directory, struct error *error);

/* Gets a record's path and a descriptor on it, or -1 and errno. */
typedef void (*record_visitor)(const char *path, int fd, void *data);

/* Removes this user's ended records, ceilings, drafts, tickets and boards, and visits the live
 * records. `visit` may be NULL. */
bool directory_sweep(const char *directory, record_visitor visit, void *data, struct error *error);

/* The removal alone, for a new tenant. Among many live files it looks at a sample, and so leaves a
 * few ended ones for later. */
bool directory_tidy(const char *directory, struct error *error);

/* As directory_sweep for ceilings alone, and for tickets alone. */
bool directory_sweep_ceilings(const char *directory, record_visitor visit, void *data,
                              struct error *error);
bool directory_sweep_tickets(const char *directory, record_visitor visit, void *data,
                             struct error *error);

#endif
