#include "cli/control/owner.h"

#include "cli/sentence.h"
#include "config/text.h"
#include "ledger/ticket.h"
#include "report/label.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LIST_BYTES = 300
};

/* A name comes first, as in chown. A number needs no entry in the user database. */
static bool parse_user(const char *text, uint32_t *uid, struct error *error)
{
    char word[LABEL_SOURCE_BYTES] = "";
    struct span typed = span_trim(span_of(text));
    if (typed.length < sizeof word)
        memcpy(word, typed.at, typed.length);
    const struct passwd *user = word[0] ? getpwnam(word) : NULL;
    char *end = word;
    unsigned long long number = is_digit(word[0]) ? strtoull(word, &end, 10) : UINT32_MAX;
    if (!user && (*end || number >= UINT32_MAX))
        return fail(error, "--user: %s is not the name or number of a user", quote(text).text);
    *uid = user ? user->pw_uid : (uint32_t)number;
    return true;
}

static bool refuse_foreign(const char *name, uint32_t uid, struct error *error)
{
    return fail(error, "tenant %s belongs to %s; only %sroot can change it", quote(name).text,
                label_of_user(uid).text, uid ? "that user or " : "");
}

static bool refuse_ambiguous(const struct roster *roster, const char *name, struct error *error)
{
    struct listing users = {.line = error, .most_bytes = LIST_BYTES};
    fail(error, "several users have a tenant named %s: ", quote(name).text);
    for (size_t i = 0; i < roster->count; i++) {
        if (strcmp(roster->entries[i].spec.name, name) == 0)
            listing_add(&users, "%s", label_of_user(roster->entries[i].uid).text);
    }
    listing_end(&users);
    sentence_add(error, "; say whose with --user");
    return false;
}

static size_t count_namesakes(const struct roster *roster, const char *name, uint32_t *last_uid)
{
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++) {
        if (strcmp(roster->entries[i].spec.name, name) == 0) {
            *last_uid = roster->entries[i].uid;
            count++;
        }
    }
    return count;
}

bool owner_find(const struct roster *roster, const char *name, const char *user, uint32_t *uid,
                struct error *error)
{
    uint32_t caller = geteuid();
    *uid = caller;
    if (user && !parse_user(user, uid, error))
        return false;
    if (!user && !roster_find(roster, caller, name) && count_namesakes(roster, name, uid) > 1 &&
        caller == 0)
        return refuse_ambiguous(roster, name, error);
    if (*uid == caller || caller == 0)
        return true;
    return roster_find(roster, *uid, name) ? refuse_foreign(name, *uid, error)
                                           : owner_refuse_unknown(roster, name, *uid, false, error);
}

static size_t list(const struct roster *roster, const char *near, uint32_t uid, bool any_user,
                   struct error *line)
{
    struct listing names = {.line = line, .most_bytes = LIST_BYTES};
    for (size_t i = 0; i < roster->count; i++) {
        const struct roster_entry *entry = &roster->entries[i];
        bool foreign = entry->uid != uid;
        if ((any_user || !foreign) &&
            (!near || span_resembles(span_trim(span_of(near)), entry->spec.name)))
            listing_add(&names, "'%s'%s%s", label_of(entry->spec.name, TENANT_NAME_BYTES).text,
                        foreign ? " of " : "", foreign ? label_of_user(entry->uid).text : "");
    }
    listing_end(&names);
    return names.count;
}

bool owner_refuse_unknown(const struct roster *roster, const char *name, uint32_t uid,
                          bool any_user, struct error *error)
{
    struct error names = {""};
    if (roster->unreadable.text[0] && (any_user || uid != geteuid()))
        return fail(error, "no tenant named %s can be read: %s", quote(name).text,
                    roster->unreadable.text);
    fail(error, "no tenant named %s is running", quote(name).text);
    if (uid != geteuid())
        sentence_add(error, " for user %s", label_of_user(uid).text);
    if (list(roster, name, uid, any_user, &names))
        sentence_add(error, "; did you mean %s?", names.text);
    else if (list(roster, NULL, uid, any_user, &names))
        sentence_add(error, "; these are: %s", names.text);
    else
        sentence_add(error, "; 'tranche status' lists the tenants");
    return false;
}

struct search {
    const char *name;
    uint32_t uid;
    bool any_user;
    struct error *error;
};

static void explain_waiter(const struct ticket_view *ticket, void *data)
{
    const struct search *search = data;
    const struct ticket_body *body = &ticket->body;
    if (!body->grows && (search->any_user || ticket->uid == search->uid) &&
        (strcmp(body->name, search->name) == 0 || strcmp(body->guarantor, search->name) == 0))
        fail(search->error,
             "tenant %s has not started: pid %d of %s is still waiting for room for it; try again "
             "when it has started, or end that run",
             quote(search->name).text, body->pid, label_of_user(ticket->uid).text);
}

void owner_explain_waiting(const char *directory, const char *name, uint32_t uid, bool any_user,
                           struct error *error)
{
    struct error ignored;
    ticket_visit(directory, NULL, explain_waiter, &(struct search){name, uid, any_user, error},
                 &ignored);
}
