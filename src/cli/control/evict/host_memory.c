#include "cli/control/evict/host_memory.h"

#include "base/format.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOUNT_ROOT_FIELD = 3 /* of a line of mountinfo; the mount point follows */
};

/* The two versions of cgroups. The kernel drops a cgroup's cached files before it kills. */
static const struct version {
    const char *type, *controller;
    const char *limit, *usage, *cached[2];
} VERSIONS[] = {
    {"cgroup",
     "memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
    {"cgroup2", "", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
};

struct cgroup {
    const struct version *version; /* NULL if it was not found */
    char path[PATH_MAX];
    size_t top_length; /* of the mount point, above which nothing can be seen */
};

__attribute__((format(printf, 1, 2))) static FILE *open_file(const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    return length < PATH_MAX ? fopen(path, "re") : NULL;
}

/* The number on the first line that starts with the key. */
static bool read_number(const char *folder, const char *name, const char *key, uint64_t *number)
{
    FILE *file = open_file("%s/%s", folder, name);
    if (!file)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, file) > 0;) {
        char *end = NULL;
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        uint64_t value = strtoull(line + strlen(key), &end, 10);
        found = end != line + strlen(key);
        if (found)
            *number = value;
    }
    free(line);
    (void)fclose(file);
    return found;
}

/* An empty list has the empty word. */
static bool list_has(char *list, const char *word)
{
    for (const char *each = NULL; (each = strsep(&list, ","));) {
        if (strcmp(each, word) == 0)
            return true;
    }
    return false;
}

static bool is_within(const char *path, const char *folder, size_t length)
{
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

/* "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS" */
static bool place_in_mount(char *line, const struct version *version, const char *name,
                           struct cgroup *cgroup)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (int field = 0; field < MOUNT_ROOT_FIELD; field++)
        strsep(&line, " ");
    const char *root = strsep(&line, " ");
    const char *point = strsep(&line, " ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (!point || strcmp(type, version->type) != 0 ||
        (version->controller[0] && !list_has(strsep(&tail, "\n"), version->controller)))
        return false;
    size_t root_length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (!is_within(name, root, root_length) || is_within(name, "/..", strlen("/..")))
        return false;
    const char *rest = strcmp(name, "/") == 0 ? "" : name + root_length;
    cgroup->top_length = strlen(point);
    return snprintf(cgroup->path, sizeof cgroup->path, "%s%s", point, rest) < PATH_MAX;
}

static bool place(const char *proc, const struct version *version, const char *name,
                  struct cgroup *cgroup)
{
    FILE *file = open_file("%s/self/mountinfo", proc);
    if (!file)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, file) > 0;)
        found = place_in_mount(line, version, name, cgroup);
    free(line);
    (void)fclose(file);
    return found;
}

/* "ID:CONTROLLERS:NAME" */
static bool find_in(const char *proc, int32_t pid, const struct version *version,
                    struct cgroup *cgroup)
{
    FILE *file = open_file("%s/%d/cgroup", proc, pid);
    if (!file)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        found = rest && list_has(controllers, version->controller) &&
                place(proc, version, strsep(&rest, "\n"), cgroup);
    }
    free(line);
    (void)fclose(file);
    return found;
}

/* Where both versions are mounted, the first has the memory controller if it names it. */
static void find_cgroup(const char *proc, int32_t pid, struct cgroup *cgroup)
{
    for (size_t i = 0; i < COUNT_OF(VERSIONS) && !cgroup->version; i++) {
        if (find_in(proc, pid, &VERSIONS[i], cgroup))
            cgroup->version = &VERSIONS[i];
    }
}

static bool check_folder(const char *folder, const struct version *version, uint64_t bytes,
                         struct error *error)
{
    uint64_t limit_bytes = 0;
    uint64_t used_bytes = 0;
    if (!read_number(folder, version->limit, "", &limit_bytes))
        return true;
    read_number(folder, version->usage, "", &used_bytes);
    for (size_t i = 0; i < COUNT_OF(version->cached); i++) {
        uint64_t cached_bytes = 0;
        read_number(folder, "memory.stat", version->cached[i], &cached_bytes);
        used_bytes = excess_u64(used_bytes, cached_bytes);
    }
    uint64_t left_bytes = excess_u64(limit_bytes, used_bytes);
    return bytes <= excess_u64(left_bytes, HOST_SPARE_BYTES) ||
           fail(error,
                "it needs %s of host memory and %s to spare, but its cgroup has %s left of %s; "
                "raise %s/%s",
                format_bytes(bytes).text, format_bytes(HOST_SPARE_BYTES).text,
                format_bytes(left_bytes).text, format_bytes(limit_bytes).text, folder,
                version->limit);
}

/* A limit holds for all that is below it, so each folder up from this one gets its own sum. */
static bool check_upwards(const struct cgroup *cgroups, const struct host_need *needs, size_t count,
                          struct cgroup own, struct error *error)
{
    for (;;) {
        size_t length = strlen(own.path);
        uint64_t bytes = 0;
        for (size_t i = 0; i < count; i++) {
            if (cgroups[i].version && is_within(cgroups[i].path, own.path, length))
                bytes += needs[i].bytes;
        }
        if (!check_folder(own.path, own.version, bytes, error))
            return false;
        if (length <= own.top_length)
            return true;
        *strrchr(own.path, '/') = '\0';
    }
}

static bool check_cgroups(const char *proc, const struct host_need *needs, size_t count,
                          struct error *error)
{
    struct cgroup *cgroups = calloc(count, sizeof *cgroups);
    if (!cgroups)
        return fail(error, "the host is out of memory");
    for (size_t i = 0; i < count; i++)
        find_cgroup(proc, needs[i].pid, &cgroups[i]);
    bool fits = true;
    for (size_t i = 0; fits && i < count; i++) {
        if (cgroups[i].version && (i == 0 || strcmp(cgroups[i].path, cgroups[i - 1].path) != 0))
            fits = check_upwards(cgroups, needs, count, cgroups[i], error);
    }
    free(cgroups);
    return fits;
}

bool host_memory_check(const char *proc, const struct host_need *needs, size_t count,
                       struct error *error)
{
    uint64_t bytes = 0;
    uint64_t available_kib = 0;
    if (count == 0)
        return true;
    for (size_t i = 0; i < count; i++)
        bytes += needs[i].bytes;
    if (read_number(proc, "meminfo", "MemAvailable:", &available_kib) &&
        bytes > excess_u64(available_kib * KIB_BYTES, HOST_SPARE_BYTES))
        return fail(error, "it needs %s of host memory and %s to spare, but %s is available",
                    format_bytes(bytes).text, format_bytes(HOST_SPARE_BYTES).text,
                    format_bytes(available_kib * KIB_BYTES).text);
    return check_cgroups(proc, needs, count, error);
}
