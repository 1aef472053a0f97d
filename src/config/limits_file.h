/* The administrator's file of defaults and ceilings. For each key, a user's own section beats the
 * first of their groups' that has it, which beats what is said for everyone. */
#ifndef TRANCHE_CONFIG_LIMITS_FILE_H
#define TRANCHE_CONFIG_LIMITS_FILE_H

#include "config/allowance.h"
#include "config/person.h"

#define LIMITS_FILE_PATH "/etc/tranche/limits.conf"

struct limits_file {
    bool exists;
    char state_dir[PATH_MAX];   /* empty for the default */
    uint32_t shards_per_gpu;    /* of [slurm]; 0 when not given */
    bool caps_shards;           /* its `cap` */
    struct allowance allowance; /* the person's */
};

struct limits_query {
    const char *path;
    enum keyfile_trust trust;
    struct person *person; /* NULL to look up no name, and leave the allowance empty */
    bool seeks_strangers;  /* looks up every [user], and warns of each that does not exist */
};

/* Enforcement reads LIMITS_FILE_PATH with KEYFILE_ONLY_ROOT. A mistake anywhere fails it for
 * everybody; `exists` and a `state_dir` from before the mistake are still filled in. */
bool limits_file_read(struct limits_file *file, struct limits_query query, struct error *error);

/* Reads a value of shards-per-gpu. `source` is the key or flag that errors name. */
bool limits_file_parse_shards(const char *source, const char *value, uint32_t *shards,
                              struct error *error);

#endif
