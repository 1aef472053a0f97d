/* A user, as the system's account database knows them.
 *
 * Groups come from that database and not from the process, so newgrp and setgroups drop none. Only
 * reentrant calls are used, since the process is somebody else's, and only once a name is asked
 * about. A name matches in another letter case unless an account or group has that very spelling.
 */
#ifndef TRANCHE_CONFIG_PERSON_H
#define TRANCHE_CONFIG_PERSON_H

#include "base/error.h"

#include <limits.h>
#include <sys/types.h>

/* Set `uid` and zero the rest. */
struct person {
    uid_t uid;
    bool looked_up;
    char name[LOGIN_NAME_MAX]; /* empty for a uid with no account */
    gid_t gid;
    gid_t *groups;
    int group_count;
};

/* Each takes a name or a number. They fail if the database does, and on an unknown group, which is
 * also how a directory server that is down appears. */
bool person_is(struct person *person, const char *user, bool *is, struct error *error);
bool person_is_in(struct person *person, const char *group, bool *is, struct error *error);

void person_free(struct person *person);

/* The uid that a name or a number stands for. */
bool person_find(const char *user, uid_t *uid, bool *found, struct error *error);

#endif
