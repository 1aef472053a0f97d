#include "report/monitor.h"

#include "report/collect.h"
#include "report/tenant_rows.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* More than the time between notices, and than the step of any file system's clock. */
enum {
    RECENT_SECONDS = 2
};

/* How much of a tenant's counters on one GPU has gone into shares. */
struct shown {
    struct gpu_uuid uuid;
    uint64_t gpu_ns;
    uint64_t throttled_ns;
};

struct followed {
    uint64_t inode;
    uint64_t life;
    int fd;          /* on its record, which keeps the inode from being reused; or -1 */
    int64_t seen_ns; /* the time of the last snapshot that had it */
    bool from_start; /* all that its counters hold beyond `gpus` is new since the last snapshot */
    size_t gpu_count;
    struct shown gpus[LEDGER_MOST_GPUS];
};

struct monitor {
    char directory[PATH_MAX];
    struct snapshot snapshot;
    int64_t last_ns; /* of the last snapshot; 0 before the first */
    bool saw_all;    /* that snapshot had every tenant */
    uint64_t lives;
    size_t spare_fds;
    size_t followed_count;
    struct followed *followed;
};

struct monitor *monitor_open(const char *directory, struct error *error)
{
    struct monitor *monitor = calloc(1, sizeof *monitor);
    if (!monitor) {
        fail(error, "out of memory");
        return NULL;
    }
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    monitor->spare_fds = limit.rlim_cur / 4;
    memcpy(monitor->directory, directory, strnlen(directory, sizeof monitor->directory - 1));
    return monitor;
}

static void release(struct monitor *monitor, const struct followed *tenant)
{
    if (tenant->fd < 0)
        return;
    close(tenant->fd);
    monitor->spare_fds++;
}

void monitor_close(struct monitor *monitor)
{
    if (!monitor)
        return;
    for (size_t i = 0; i < monitor->followed_count; i++)
        release(monitor, &monitor->followed[i]);
    snapshot_free(&monitor->snapshot);
    free(monitor->followed);
    free(monitor);
}

static struct followed *follow(struct monitor *monitor, const struct tenant_view *view)
{
    for (size_t i = 0; i < monitor->followed_count; i++) {
        if (monitor->followed[i].inode == view->inode)
            return &monitor->followed[i];
    }
    struct followed *grown =
        realloc(monitor->followed, (monitor->followed_count + 1) * sizeof *grown);
    if (!grown)
        return NULL;
    monitor->followed = grown;
    int fd = monitor->spare_fds ? fcntl(view->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    monitor->spare_fds -= fd >= 0;
    grown[monitor->followed_count] = (struct followed){
        .inode = view->inode, .life = ++monitor->lives, .fd = fd, .from_start = monitor->saw_all};
    return &grown[monitor->followed_count++];
}

static struct shown *shown_on(struct followed *tenant, const struct gpu_uuid *uuid)
{
    for (size_t i = 0; i < tenant->gpu_count; i++) {
        if (gpu_uuid_equal(&tenant->gpus[i].uuid, uuid))
            return &tenant->gpus[i];
    }
    /* Only a damaged record replaces its GPUs. */
    tenant->gpu_count %= LEDGER_MOST_GPUS;
    tenant->gpus[tenant->gpu_count] = (struct shown){.uuid = *uuid};
    return &tenant->gpus[tenant->gpu_count++];
}

/* Work is billed when it ends, so a counter can grow by more than the window. The rest goes into
 * the next shares: none exceeds the whole, and together they add up to the counter. */
static struct figure share_of(struct figure counter_ns, uint64_t *shown_ns, int64_t window_ns)
{
    if (window_ns <= 0 || counter_ns.value < *shown_ns) {
        *shown_ns = counter_ns.value;
        return known_if(false, 0);
    }
    uint64_t new_ns = min_u64(counter_ns.value - *shown_ns, (uint64_t)window_ns);
    *shown_ns += new_ns;
    return known_if(counter_ns.known, (uint64_t)((double)new_ns / (double)window_ns * WHOLE_PPM));
}

static void add_rows(struct monitor *monitor, struct followed *tenant,
                     const struct tenant_view *view, bool alive)
{
    struct snapshot *snapshot = &monitor->snapshot;
    struct tenant_row **rows = alive ? &snapshot->tenants : &snapshot->ended;
    size_t *count = alive ? &snapshot->tenant_count : &snapshot->ended_count;
    size_t added = tenant_rows_add(rows, count, snapshot, view);
    snapshot->out_of_memory |= !added;
    int64_t window_ns = tenant->from_start ? snapshot->taken_ns - monitor->last_ns : 0;
    for (size_t i = 0; i < added; i++) {
        struct tenant_row *row = &(*rows)[*count - added + i];
        row->life = tenant->life;
        if (i == view->gpu_count)
            break;
        struct shown *shown = shown_on(tenant, &view->gpus[i].uuid);
        row->gpu_ppm = share_of(row->gpu_ns, &shown->gpu_ns, window_ns);
        row->throttled_ppm = share_of(row->throttled_ns, &shown->throttled_ns, window_ns);
    }
    tenant->seen_ns = snapshot->taken_ns;
    tenant->from_start = true;
}

static void visit(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    struct monitor *monitor = data;
    struct snapshot *snapshot = &monitor->snapshot;
    if (unreadable) {
        snapshot->lacks_a_tenant = true;
        fail(&snapshot->tenant_trouble, "a tenant is left out: %s", unreadable->text);
        return;
    }
    tenant_is_heeded(view, &snapshot->tenant_trouble);
    struct followed *tenant = follow(monitor, view);
    snapshot->out_of_memory |= !tenant;
    if (tenant && tenant->seen_ns != snapshot->taken_ns)
        add_rows(monitor, tenant, view, true);
}

/* Of a tenant that the directory no longer gave. One whose record only lost its name, or could not
 * be opened this time, is still alive. */
static bool stays(struct monitor *monitor, struct followed *tenant)
{
    struct tenant_view view;
    struct error ignored; /* the visit has reported it, if the tenant is alive */
    bool alive;
    if (tenant->fd < 0 || !ledger_view_kept(tenant->fd, &view, &alive, &ignored))
        return false;
    add_rows(monitor, tenant, &view, alive);
    return alive;
}

static const struct snapshot *finish(struct monitor *monitor, struct error *error)
{
    struct snapshot *snapshot = &monitor->snapshot;
    for (size_t i = monitor->followed_count; i-- > 0;) {
        struct followed *tenant = &monitor->followed[i];
        if (tenant->seen_ns == snapshot->taken_ns || stays(monitor, tenant))
            continue;
        release(monitor, tenant);
        *tenant = monitor->followed[--monitor->followed_count];
    }
    monitor->last_ns = snapshot->taken_ns;
    monitor->saw_all = !snapshot->lacks_a_tenant && !snapshot->out_of_memory;
    return snapshot_finish(snapshot, error) ? snapshot : NULL;
}

const struct snapshot *monitor_take_tenants(struct monitor *monitor, const struct card_list *cards,
                                            struct error *error)
{
    snapshot_free(&monitor->snapshot);
    snapshot_begin(&monitor->snapshot, cards);
    snapshot_add_ceilings(&monitor->snapshot, monitor->directory);
    /* The search is slow, and a record that is removed later is one that we keep. */
    if (!monitor->last_ns)
        ledger_visit_removed(monitor->directory, false, visit, monitor);
    return ledger_visit(monitor->directory, visit, monitor, error) ? finish(monitor, error) : NULL;
}

static void notice(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    if (!unreadable)
        follow(data, view);
}

/* A tenant's start changes the directory, which costs far less to ask than every record. */
void monitor_notice(struct monitor *monitor)
{
    struct stat status;
    struct error ignored; /* the next snapshot reports it */
    if (stat(monitor->directory, &status) == 0 &&
        labs(time(NULL) - status.st_mtime) <= RECENT_SECONDS)
        ledger_visit(monitor->directory, notice, monitor, &ignored);
}
