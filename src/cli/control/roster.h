/* The running tenants by name, and which is nested in which. */
#ifndef TRANCHE_CLI_CONTROL_ROSTER_H
#define TRANCHE_CLI_CONTROL_ROSTER_H

#include "ledger/ledger.h"

struct roster_entry {
    uint32_t uid;
    struct tenant_spec spec;
    bool is_removed; /* its record has lost its name */
    uint32_t gid;    /* of such a record */
};

struct roster {
    size_t count;
    struct roster_entry *entries;
    struct error unreadable; /* why a tenant is left out; or empty */
    bool out_of_memory;
};

/* Every user's tenants, by user and then by name. Free it whatever the result. */
bool roster_take(struct roster *roster, const char *directory, struct error *error);

void roster_free(struct roster *roster);

/* NULL if there is none. */
const struct roster_entry *roster_find(const struct roster *roster, uint32_t uid, const char *name);

/* Keeps the tenants nested in that one at any depth, each after its parent. */
void roster_keep_nested(struct roster *roster, uint32_t uid, const char *name);

/* Keeps those that it is nested in, innermost first. */
void roster_keep_enclosing(struct roster *roster, uint32_t uid, const struct tenant_spec *inner);

#endif
