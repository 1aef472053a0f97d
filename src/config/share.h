/* The share file: every process that sees it belongs to the tenant that it names. */
#ifndef TRANCHE_CONFIG_SHARE_H
#define TRANCHE_CONFIG_SHARE_H

#include "base/format.h"
#include "base/limits.h"
#include "config/keyfile.h"

#define SHARE_PATH "/etc/tranche/share.conf"
#define VARIABLE_JOB_SHARE "TRANCHE_JOB_SHARE"

struct share {
    char name[TENANT_NAME_BYTES]; /* empty when there is no such file */
    char state_dir[PATH_MAX];     /* as the share's processes see it; empty for the default */
    char job[JOB_ID_BYTES];       /* empty unless it is from VARIABLE_JOB_SHARE */
    struct short_text gpu;        /* the UUID of the only one that it may use; empty for any */
    struct limits limits;
};

/* Enforcement reads SHARE_PATH with KEYFILE_ONLY_ROOT. Those who write share files read theirs
 * back from anywhere. */
bool share_read(struct share *share, const char *path, enum keyfile_trust trust,
                struct error *error);

struct share_text {
    char text[PATH_MAX + 512];
};

/* The file that reads back as this share. Write it with mode 0644. */
bool share_format(const struct share *share, struct share_text *out, struct error *error);

/* A batch job has no mounts of its own, so its share comes in a variable: the file's keys and
 * `job`, as KEY=VALUE with spaces between. A user can set it, so it has no `state-dir`, and counts
 * only where there is no file. Unset, it gives a share with no name. */
bool share_read_variable(struct share *share, struct error *error);

/* For a share whose name and job are single words. */
struct share_text share_format_variable(const struct share *share);

/* The file or the variable, for messages. */
static inline const char *share_source(const struct share *share)
{
    return share->job[0] ? VARIABLE_JOB_SHARE : SHARE_PATH;
}

/* Turns a name that was given inside the share into NAME@SHARE, so that containers which use the
 * same names and PIDs keep apart. Long names are shortened. The share's own name, and one that was
 * turned before, stay as they are. */
void share_qualify(const struct share *share, char name[TENANT_NAME_BYTES]);

#endif
