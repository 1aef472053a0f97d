#include "cluster/mounts.h"

#include "cluster/files.h"
#include "config/share.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SHARES "shares"

static void path_in(const struct stage *stage, const char *file, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/%s", stage->directory, file);
}

static void share_path(const struct stage *stage, const char *name, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/" SHARES "/%s" SHARE_FILE_SUFFIX, stage->directory, name);
}

void mounts_list(const struct stage *stage, const char *name, struct mount mounts[MOUNT_COUNT])
{
    static const char *const inside[MOUNT_COUNT] = {[MOUNT_LIBRARY] = CONTAINER_LIBRARY,
                                                    [MOUNT_PROGRAM] = CONTAINER_PROGRAM,
                                                    [MOUNT_PRELOAD] = "/etc/ld.so.preload",
                                                    [MOUNT_SHARE] = SHARE_PATH,
                                                    [MOUNT_STATE] = CONTAINER_STATE_DIR};
    for (int i = 0; i < MOUNT_COUNT; i++) {
        mounts[i].container_path = inside[i];
        mounts[i].read_only = i != MOUNT_STATE;
        if (i == MOUNT_SHARE)
            share_path(stage, name, mounts[i].host_path);
        else if (i == MOUNT_STATE)
            (void)snprintf(mounts[i].host_path, PATH_MAX, "%s", stage->state_dir);
        else
            path_in(stage, strrchr(inside[i], '/') + 1, mounts[i].host_path);
    }
}

/* A bind mount keeps noexec, and the loader would then skip the library and run the program. */
static bool check_executable(const char *directory, struct error *error)
{
    struct statvfs status;
    if (statvfs(directory, &status) == 0 && (status.f_flag & ST_NOEXEC))
        return fail(error,
                    "%s is on a file system mounted noexec, so containers could not load the "
                    "library from it; choose another directory",
                    directory);
    return true;
}

/* An engine that is told to mount a missing file makes a directory in its place. */
static const char *vacated(const char *path)
{
    (void)rmdir(path);
    return path;
}

bool mounts_stage(const struct stage *stage, const char *library_path, struct error *error)
{
    static const char preload[] = CONTAINER_LIBRARY "\n";
    if (strlen(stage->directory) + sizeof "/" SHARES "/" + NAME_MAX >= PATH_MAX)
        return fail(error, "the path of the directory %.64s... is too long", stage->directory);
    struct mount mounts[MOUNT_COUNT];
    char shares[PATH_MAX];
    mounts_list(stage, "", mounts);
    path_in(stage, SHARES, shares);
    return files_make_directory(stage->directory, 0755, error) &&
           check_executable(stage->directory, error) && files_make_directory(shares, 0755, error) &&
           files_make_directory(stage->state_dir, 01777, error) &&
           files_copy(library_path, vacated(mounts[MOUNT_LIBRARY].host_path), 0755, error) &&
           files_copy("/proc/self/exe", vacated(mounts[MOUNT_PROGRAM].host_path), 0755, error) &&
           files_replace(vacated(mounts[MOUNT_PRELOAD].host_path), preload, strlen(preload), 0644,
                         error);
}

bool mounts_are_staged(const struct stage *stage)
{
    struct mount mounts[MOUNT_COUNT];
    mounts_list(stage, "", mounts);
    for (int i = 0; i < MOUNT_COUNT; i++) {
        struct stat status;
        if (i != MOUNT_SHARE && (stat(mounts[i].host_path, &status) != 0 ||
                                 S_ISDIR(status.st_mode) != (i == MOUNT_STATE)))
            return false;
    }
    return true;
}

static bool check_name(const char *name, struct error *error)
{
    return (name[0] && !strchr(name, '/')) || fail(error, "'%s' cannot be a share's name", name);
}

bool mounts_stage_share(const struct stage *stage, const char *name, const char *text,
                        struct error *error)
{
    char path[PATH_MAX];
    share_path(stage, name, path);
    return check_name(name, error) && files_replace(vacated(path), text, strlen(text), 0644, error);
}

bool mounts_remove_share(const struct stage *stage, const char *name, struct error *error)
{
    char path[PATH_MAX];
    share_path(stage, name, path);
    return check_name(name, error) &&
           (remove(path) == 0 || errno == ENOENT || fail(error, "cannot remove %s: %m", path));
}
