#include "tenant/identity.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/namespace.h"
#include "config/trust.h"
#include "ledger/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAME_PREFIX "pid-"

enum {
    MOST_ANCESTORS = 256,
    PARENT_FIELD = 4, /* of /proc/PID/stat, counting from 1 */
    START_FIELD = 22
};

/* What a process's environment says about Tranche. */
struct settings {
    bool preloaded;
    uint64_t limits_hash; /* in any order */
};

static void note_entry(struct settings *settings, const char *entry)
{
    if (strncmp(entry, "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0)
        settings->preloaded |= strstr(entry, "tranche") != NULL;
    if (config_is_limit_entry(entry))
        settings->limits_hash += hash_text(0, entry, SIZE_MAX);
}

/* A process that has ended, or is another user's, is no member of our tenant anyway. */
static ssize_t checked(ssize_t result, long pid)
{
    if (result < 0 && errno != ENOENT && errno != ESRCH && errno != EACCES && errno != EPERM)
        log_line(LOG_WARN,
                 "cannot read /proc/%ld: %m; this process may get limits of its own in place of "
                 "sharing its parent's",
                 pid);
    return result;
}

static int open_proc(long pid, const char *file)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/%s", pid, file);
    return (int)checked(open(path, O_RDONLY | O_CLOEXEC), pid);
}

/* The environment that a process was started with; empty if it is another user's. */
static struct settings settings_of(long pid)
{
    struct settings settings = {0};
    int fd = open_proc(pid, "environ");
    if (fd < 0)
        return settings;
    char entry[PATH_MAX]; /* the start of a longer one is enough */
    size_t length = 0;
    char chunk[1024];
    for (ssize_t got = 0; (got = checked(read(fd, chunk, sizeof chunk), pid)) > 0;) {
        for (ssize_t i = 0; i < got; i++) {
            entry[length] = chunk[i];
            if (chunk[i] == '\0') {
                note_entry(&settings, entry);
                length = 0;
            } else if (length < sizeof entry - 1) {
                length++;
            }
        }
    }
    close(fd);
    return settings;
}

struct process {
    long pid;
    long parent;
    long started; /* tells it from an earlier process with the same PID */
};

static bool read_process(long pid, struct process *process)
{
    char text[1024];
    int fd = open_proc(pid, "stat");
    if (fd < 0)
        return false;
    text[max_i64(checked(read(fd, text, sizeof text - 1), pid), 0)] = '\0';
    close(fd);

    /* The second field is the command in brackets, and may hold anything. */
    const char *at = strrchr(text, ')');
    *process = (struct process){.pid = pid};
    for (int field = 2; at && *at && field <= START_FIELD; at++) {
        if (*at == ' ')
            field++;
        else if (field == PARENT_FIELD)
            process->parent = (process->parent * 10) + (*at - '0');
        else if (field == START_FIELD)
            process->started = (process->started * 10) + (*at - '0');
    }
    return at != NULL;
}

static bool inherited_name(char name[TENANT_NAME_BYTES], const struct limits *limits)
{
    struct tenant_spec spec;
    for (int position = 0; ledger_next_inherited(&position, &spec);) {
        if (strncmp(spec.name, NAME_PREFIX, strlen(NAME_PREFIX)) == 0 &&
            limits_equal(&spec.first_limits, limits)) {
            memcpy(name, spec.name, sizeof spec.name);
            return true;
        }
    }
    return false;
}

static void name_after_ancestor(struct tenant_spec *spec)
{
    if (inherited_name(spec->name, &spec->limits))
        return;
    struct settings ours = {0};
    for (char **entry = environ; entry && *entry; entry++)
        note_entry(&ours, *entry);

    struct process top;
    if (!read_process(getpid(), &top))
        top = (struct process){.pid = getpid(), .started = clock_now_ns()};
    /* A launcher that set the limits after it started gives each child an allowance of its own. */
    for (int i = 0; i < MOST_ANCESTORS && top.parent > 0; i++) {
        struct settings theirs = settings_of(top.parent);
        struct process parent;
        bool same =
            theirs.limits_hash == ours.limits_hash && (theirs.preloaded || ours.limits_hash);
        if (!same || theirs.preloaded != ours.preloaded || !read_process(top.parent, &parent))
            break;
        top = parent;
    }
    spec->by_file_only = top.pid == getpid();
    /* Two containers can start their first processes in the same tick. */
    (void)snprintf(spec->name, sizeof spec->name, NAME_PREFIX "%ld-%lx", top.pid,
                   (unsigned long)top.started + ((unsigned long)namespace_of_pids() << 32));
}

struct tenant_spec identity_of_process(const struct config *config, const struct site *site,
                                       const struct limits *share, struct error *note)
{
    struct tenant_spec spec = {.limits = site_fit(site, share, &config->limits, note)};
    memcpy(spec.parent, site->share.name, sizeof spec.parent);
    if (config->name[0])
        memcpy(spec.name, config->name, sizeof spec.name);
    else if (site->has_share && limits_repeat(&spec.limits, share))
        memcpy(spec.name, site->share.name, sizeof spec.name);
    else
        name_after_ancestor(&spec);
    share_qualify(&site->share, spec.name);
    return spec;
}

bool identity_is_mps_server(void)
{
    char program[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    if (!slash || strcmp(slash + 1, "nvidia-cuda-mps-server") != 0)
        return false;
    struct stat status = {0};
    struct error ignored;
    int fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool is_installed = file_stat(fd, &status) && trust_check(program, fd, &status, &ignored);
    close(fd);
    return is_installed;
}
