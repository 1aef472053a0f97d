/* Winning room against racing runs, with no lock for anybody to die or stop with.
 *
 * A run posts its claim and then reads the others', so of two racers at least one sees the other.
 * Where only claims are in the way, the earlier run keeps its own and the later one steps back. */
#ifndef TRANCHE_CLI_ADMISSION_CLAIM_H
#define TRANCHE_CLI_ADMISSION_CLAIM_H

#include "cli/admission/survey.h"

enum claim_result {
    CLAIM_WON,       /* and kept until the ticket is withdrawn */
    CLAIM_NO_ROOM,   /* beside the promises and the queue */
    CLAIM_CONTESTED, /* rivals' claims did not resolve in any sensible time */
    CLAIM_FAILED     /* the error is set */
};

#define CLAIM_CONTESTED_TEXT "other runs keep claiming the room and never take it; try again"

/* `*won` gets the cards. After any other result the ticket is at the stage that it started from. */
enum claim_result claim_room(struct survey *survey, uint64_t *won, struct error *error);

#endif
