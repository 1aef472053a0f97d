/* The share file: every process that sees it belongs to the tenant that it names. */
#ifndef TRANCHE_CONFIG_SHARE_H
#define TRANCHE_CONFIG_SHARE_H

#include "base/limits.h"
#include "config/keyfile.h"

#define SHARE_PATH "/etc/tranche/share.conf"

struct share {
    char name[TENANT_NAME_BYTES]; /* empty when there is no such file */
    char state_dir[PATH_MAX];     /* as the share's processes see it; empty for the default */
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

/* Turns a name that was given inside the share into NAME@SHARE, so that containers which use the
 * same names and PIDs keep apart. Long names are shortened. The share's own name, and one that was
 * turned before, stay as they are. */
void share_qualify(const struct share *share, char name[TENANT_NAME_BYTES]);

#endif
