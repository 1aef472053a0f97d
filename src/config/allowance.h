/* One user's defaults and ceilings, as a section of the limits file gives them or as they add up.
 */
#ifndef TRANCHE_CONFIG_ALLOWANCE_H
#define TRANCHE_CONFIG_ALLOWANCE_H

#include "config/keyfile.h"
#include "config/options.h"

enum clause_kind {
    CLAUSE_DEFAULT,
    CLAUSE_CEILING,
    CLAUSE_KIND_COUNT
};

struct clauses {
    struct limits limits;               /* a ceiling on the guarantee may be 0 */
    unsigned lines[LIMIT_OPTION_COUNT]; /* 0 where nothing is said */
    bool lifted[LIMIT_OPTION_COUNT];    /* by `none` */
};

struct allowance {
    struct clauses of[CLAUSE_KIND_COUNT];
};

static inline bool clause_holds(const struct clauses *clauses, size_t limit)
{
    return clauses->lines[limit] && !clauses->lifted[limit];
}

/* "default-memory", "max-compute" */
struct short_text clause_key(enum clause_kind kind, size_t limit);

/* "8G", "0%", "none" */
struct short_text clause_value(const struct clauses *clauses, size_t limit);

/* Takes one line of a section, and refuses an unknown key. */
bool allowance_take(struct allowance *allowance, const struct keyfile *file,
                    const struct keyfile_entry *entry, struct error *error);

/* Takes from `lesser` whatever it does not say itself. */
void allowance_fill(struct allowance *allowance, const struct allowance *lesser);

/* Lowers defaults to the ceilings, which may come from another section, and makes a default of each
 * ceiling that a tenant with no such limit would exceed. */
void allowance_settle(struct allowance *allowance);

/* Whether the limit is set in `asked`, and is above `most` on every card. A size and a percentage
 * of memory cannot be compared here, and need not be, since the library charges both. For SMs, two
 * units count as above. Of the limits that are not set in `most`, only a guarantee is exceeded. */
bool limit_exceeds(size_t limit, const struct limits *asked, const struct limits *most);

#endif
