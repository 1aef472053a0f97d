/* What the administrator imposes on a process: the limits file and the share file together. */
#ifndef TRANCHE_CONFIG_SITE_H
#define TRANCHE_CONFIG_SITE_H

#include "config/hami/hami.h"
#include "config/limits_file.h"
#include "config/share.h"

struct site {
    bool has_share; /* even one that cannot be read */
    struct share share;
    struct limits_file file;
    struct hami hami;
    bool share_is_hami; /* there is no share file, and HAMi-core's variables stand in for one */
};

/* Reads both files, for this user. After a failure only site_state_dir may be asked. */
bool site_read(struct site *site, uid_t uid, struct error *error);

/* The same with no user's allowance, and no look-up of names. */
bool site_read_common(struct site *site, struct error *error);

/* The last step of both: adds HAMi's variables to the files that have been read. */
bool site_read_hami(struct site *site, struct error *error);

static inline const struct clauses *site_ceilings(const struct site *site)
{
    return &site->file.allowance.of[CLAUSE_CEILING];
}

/* Whether the share comes from variables, which a user can set, and not from its file. */
static inline bool site_share_is_variables(const struct site *site)
{
    return site->share.job[0] || site->share_is_hami;
}

/* Where the share comes from, for messages. */
static inline const char *site_share_source(const struct site *site)
{
    return site->share_is_hami ? "the container's limit" : share_source(&site->share);
}

bool site_has_ceiling(const struct site *site);

/* Whether it asks for any limit, so that running with none is no option. */
bool site_binds(const struct site *site);

/* What to give ledger_directory: `chosen` only where neither file exists. */
const char *site_state_dir(const struct site *site, const char *chosen);

/* Says so if TRANCHE_STATE_DIR names another directory than the one that a file fixes. */
void site_warn_of_state_dir(const struct site *site, const char *directory);

/* Replaces an error's advice to set that variable, where it would be ignored. */
void site_mend_advice(const struct site *site, struct error *error);

/* Adds to an error that names HAMi's share where that comes from, which its user may not know. */
void site_explain_share(const struct site *site, struct error *error);

/* The limits that a new outermost tenant gets where `asked` has none. */
struct limits site_defaults(const struct site *site, const struct limits *asked);

/* The most that a tenant inside a share with these limits may have. Unlike an ordinary parent, a
 * share with no guarantee or priority allows no guarantee and no high priority. */
struct limits site_most_in_share(const struct limits *share);

/* Makes variables into a new tenant's limits: lowers them to the ceilings and to the share's
 * present limits, and adds the defaults. `note` says what was lowered, or is empty. */
struct limits site_fit(const struct site *site, const struct limits *share,
                       const struct limits *variables, struct error *note);

struct citation {
    char text[sizeof(struct short_text) + sizeof LIMITS_FILE_PATH + 16];
};

/* "max-memory, /etc/tranche/limits.conf:3" */
struct citation site_cite(const struct site *site, enum clause_kind kind, size_t limit);

#endif
