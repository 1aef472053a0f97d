#include "config/person.h"

#include "config/text.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_BUFFER_BYTES = 1 << 12,
    MOST_BUFFER_BYTES = 1 << 26, /* a group's entry lists all of its members */
    MOST_GROUPS = 65537
};

struct query {
    const char *name; /* NULL to ask for the account of `id` */
    bool of_group;

    bool found;
    uint32_t id;
    gid_t gid;
    char account[LOGIN_NAME_MAX];
};

static int ask_with(struct query *query, char *buffer, size_t bytes)
{
    if (query->of_group) {
        struct group entry;
        struct group *group = NULL;
        int code = getgrnam_r(query->name, &entry, buffer, bytes, &group);
        query->found = group != NULL;
        query->id = group ? group->gr_gid : 0;
        return code;
    }
    struct passwd entry;
    struct passwd *user = NULL;
    int code = query->name ? getpwnam_r(query->name, &entry, buffer, bytes, &user)
                           : getpwuid_r(query->id, &entry, buffer, bytes, &user);
    query->found = user != NULL;
    if (user) {
        query->id = user->pw_uid;
        query->gid = user->pw_gid;
        (void)snprintf(query->account, sizeof query->account, "%s", user->pw_name);
    }
    return code;
}

static bool ask(struct query *query, struct error *error)
{
    int code = ERANGE;
    for (size_t bytes = FIRST_BUFFER_BYTES;
         (code == ERANGE || code == EINTR) && bytes <= MOST_BUFFER_BYTES; bytes *= 4) {
        char *buffer = malloc(bytes);
        code = buffer ? ask_with(query, buffer, bytes) : ENOMEM;
        free(buffer);
    }
    errno = code;
    return code == 0 || code == ENOENT || code == ESRCH ||
           fail(error, "the system's list of %s cannot be read: %m",
                query->of_group ? "groups" : "users");
}

static bool parse_id(const char *text, uint32_t *id)
{
    uint64_t number = 0;
    const char *at = text;
    for (; is_digit(*at) && number < UINT32_MAX; at++)
        number = (number * 10) + (uint64_t)(*at - '0');
    *id = (uint32_t)number;
    return at > text && !*at && number < UINT32_MAX;
}

/* As it is written, then in lower case, then as a number. */
static bool resolve(const char *name, bool of_group, uint32_t *id, bool *found, struct error *error)
{
    char lowered[LOGIN_NAME_MAX] = "";
    for (size_t i = 0; name[i] && i < sizeof lowered - 1; i++)
        lowered[i] = lower_ascii(name[i]);
    struct query query = {.name = name, .of_group = of_group};
    if (!ask(&query, error))
        return false;
    query.name = lowered;
    if (!query.found && strcmp(name, lowered) != 0 && !ask(&query, error))
        return false;
    *id = query.id;
    *found = query.found || parse_id(name, id);
    return true;
}

bool person_find(const char *user, uid_t *uid, bool *found, struct error *error)
{
    return resolve(user, false, uid, found, error);
}

static bool look_up(struct person *person, struct error *error)
{
    struct query query = {.id = person->uid};
    if (person->looked_up)
        return true;
    if (!ask(&query, error))
        return false;
    memcpy(person->name, query.account, sizeof person->name);
    person->gid = query.gid;
    person->looked_up = true;
    return true;
}

/* A file may name thousands of users, so only a name that could be this one's is looked up. */
bool person_is(struct person *person, const char *user, bool *is, struct error *error)
{
    uint32_t id = 0;
    bool found = false;
    *is = false;
    if (!look_up(person, error))
        return false;
    if (!span_is(span_of(user), person->name) && !(parse_id(user, &id) && id == person->uid))
        return true;
    if (!resolve(user, false, &id, &found, error))
        return false;
    *is = !found || id == person->uid;
    return true;
}

/* A uid with no account has only the groups of its process. */
static bool list_groups(struct person *person, struct error *error)
{
    int count = MOST_GROUPS;
    if (person->groups)
        return true;
    person->groups = calloc(MOST_GROUPS, sizeof *person->groups);
    if (!person->groups)
        return fail(error, "the host is out of memory");
    if (person->name[0]) {
        count = getgrouplist(person->name, person->gid, person->groups, &count);
    } else if (person->uid == geteuid()) {
        person->groups[0] = (gid_t)syscall(SYS_getgid);
        count = 1 + (int)syscall(SYS_getgroups, MOST_GROUPS - 1, person->groups + 1);
    } else {
        count = 0;
    }
    person->group_count = count;
    return count >= 0 || fail(error, "the groups of uid %u cannot be listed", person->uid);
}

bool person_is_in(struct person *person, const char *group, bool *is, struct error *error)
{
    uint32_t gid = 0;
    bool found = false;
    *is = false;
    if (!resolve(group, true, &gid, &found, error))
        return false;
    if (!found)
        return fail(error,
                    "the system knows no group %s, so nobody can tell whose limits these are; "
                    "correct the name, give the group's number, or remove the section",
                    quote(group).text);
    if (!look_up(person, error) || !list_groups(person, error))
        return false;
    for (int i = 0; i < person->group_count; i++)
        *is |= person->groups[i] == gid;
    return true;
}

void person_free(struct person *person)
{
    free(person->groups);
    *person = (struct person){.uid = person->uid};
}
