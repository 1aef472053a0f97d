/* The administrator's file, as it applies to one user. */
#include "config/limits_file.h"
#include "fuzz.h"

#include <grp.h>
#include <pwd.h>

/* These two stand in for the system's accounts, which may be on a server. Any group that starts
 * with an s exists, and ana is in staff. */

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getgrnam_r(const char *name, struct group *entry, char *room, size_t bytes,
               struct group **found)
{
    (void)room, (void)bytes;
    *entry = (struct group){.gr_gid = strcmp(name, "staff") != 0};
    *found = name[0] == 's' ? entry : NULL;
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getpwnam_r(const char *name, struct passwd *entry, char *room, size_t bytes,
               struct passwd **found)
{
    (void)room, (void)bytes;
    *entry = (struct passwd){.pw_name = "ana", .pw_uid = 7001};
    *found = strcmp(name, entry->pw_name) == 0 ? entry : NULL;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const char *path = fuzz_file(data, bytes)->path;
    struct person ana = {
        .uid = 7001, .looked_up = true, .name = "ana", .groups = (gid_t[]){0}, .group_count = 1};
    struct limits_file file;
    struct error error = {""};
    struct limits_query query = {path, KEYFILE_ANYONE, NULL, false};
    bool is_sound = fuzz_verdict(limits_file_read(&file, query, &error), &error, path);
    query.person = &ana;
    if (!fuzz_verdict(limits_file_read(&file, query, &error), &error, path))
        return 0;
    EXPECT(is_sound && file.exists && (!file.state_dir[0] || file.state_dir[0] == '/'));
    const struct clauses *defaults = &file.allowance.of[CLAUSE_DEFAULT];
    const struct clauses *ceilings = &file.allowance.of[CLAUSE_CEILING];
    fuzz_expect_limits(&defaults->limits);
    fuzz_expect_limits(&ceilings->limits);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        if (!clause_holds(ceilings, i))
            continue;
        EXPECT(i == LIMIT_GUARANTEE || limit_is_set(&limit_options[i], &ceilings->limits));
        EXPECT(!limit_exceeds(i, &defaults->limits, &ceilings->limits));
    }
    return 0;
}
