/* Reading records. They are copied with pread and checked, since another user's file can hold
 * anything and can shrink at any time. */
#include "ledger/beacon.h"
#include "ledger/calls.h"
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/removed.h"
#include "ledger/slots.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum depth {
    DEPTH_WHOLE,
    DEPTH_ACCOUNTS /* with no members and no calls */
};

struct viewer {
    struct tenant_view *view;
    int directory_fd;                      /* for beacons; or -1 */
    int place[LEDGER_MOST_GPUS];           /* each record entry's index in the view, or -1 */
    uint16_t member_of[LEDGER_MOST_SLOTS]; /* by a process's first slot: 1 + its index, or 0 */
};

static void view_gpus(const struct record_front *front, struct tenant_view *view, int *place)
{
    for (size_t i = 0; i < LEDGER_MOST_GPUS; i++) {
        const struct record_gpu *gpu = &front->gpus[i];
        place[i] = gpu->ready ? (int)view->gpu_count++ : -1;
        if (place[i] < 0)
            continue;
        struct usage *usage = &view->gpus[place[i]];
        *usage = (struct usage){.is_instance = gpu->is_instance != 0,
                                .card_bytes = gpu->card_bytes,
                                .peak_bytes = gpu->peak_bytes,
                                .refused_allocations = gpu->refused_allocations,
                                .gpu_ns = gpu->gpu_ns,
                                .throttled_ns = gpu->throttled_ns,
                                .waited_ns = gpu->waited_ns,
                                .displaced_ns = gpu->displaced_ns,
                                .short_ns = gpu->short_ns};
        usage->limits =
            limits_on_card(view->spec.limits, record_card_limits(gpu), usage->card_bytes);
        usage->partition = record_partition(gpu, &usage->claiming);
        for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
            usage->kind_peak_bytes[kind] = gpu->kind_peak_bytes[kind];
        uint64_t words[2] = {gpu->uuid[0], gpu->uuid[1]};
        memcpy(usage->uuid.bytes, words, sizeof words);
    }
}

static void add_slot(struct usage *usage, const struct record_slot *slot)
{
    usage->memory_bytes += slot_used_bytes(slot);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        usage->kind_bytes[kind] += slot->used_bytes[kind];
    usage->pool_in_use_bytes += min_u64(slot->pool_in_use_bytes, slot->used_bytes[MEMORY_POOLS]);
}

static void view_slot(const struct record_slot *slot, void *data)
{
    struct viewer *viewer = data;
    struct tenant_view *view = viewer->view;
    uint16_t *number = &viewer->member_of[slot->process];
    if (!*number) {
        int32_t pid = beacon_find(viewer->directory_fd, view->inode, slot->process);
        view->members[view->member_count++] =
            (struct member){.pid = pid ? pid : slot->pid, .located = pid != 0};
        *number = (uint16_t)view->member_count;
    }
    /* The mark is ahead in a copy made while the slot changed hands. */
    if (slot->heeding_generation < (uint32_t)slot->generation)
        view->heedless_pid = view->members[*number - 1].pid;
    if (slot->heeding_generation <= (uint32_t)slot->generation)
        view->unconfined_pid = view->members[*number - 1].pid;
    int gpu = slot->gpu > 0 ? viewer->place[slot->gpu - 1] : -1;
    if (gpu >= 0) {
        view->members[*number - 1].gpus |= UINT32_C(1) << gpu;
        add_slot(&view->gpus[gpu], slot);
    }
}

static void view_use(const struct record_slot *slot, void *data)
{
    const struct viewer *viewer = data;
    int gpu = viewer->place[slot->gpu - 1];
    if (gpu >= 0)
        add_slot(&viewer->view->gpus[gpu], slot);
}

static void view_calls(const struct record_header *header, int fd, struct tenant_view *view)
{
    view->counts_calls = record_has_annex(header);
    view->saved_calls = header->saved_calls;
    view->failed_launches = header->failed_launches;
    if (view->counts_calls && view->failed_launches)
        ledger_read_failure(fd, &view->last_failure);
}

/* Every run reads every record, so the cost follows the slots in use and not the file's size. */
static bool view_file(int fd, const char *path, enum depth depth, struct tenant_view *view,
                      struct error *error)
{
    struct stat status = {0};
    struct record_front front = {0};
    if (fd < 0 || !file_stat(fd, &status) || pread(fd, &front, sizeof front, 0) < 0)
        return fail(error, "cannot read %s: %m", path);
    if (!record_check(&front.header, status.st_size, path, error))
        return false;

    struct viewer viewer = {.view = view};
    memset(view, 0, offsetof(struct tenant_view, members));
    view->spec = record_spec(&front.header);
    view->uid = status.st_uid;
    view->fd = fd;
    view->inode = status.st_ino;
    view->attached = front.header.slots_used > 0;
    view_gpus(&front, view, viewer.place);
    if (depth == DEPTH_ACCOUNTS)
        return slots_visit_gpus(fd, front.header.slots_used, view_use, &viewer) ||
               file_fail_read(path, error);
    view_calls(&front.header, fd, view);
    viewer.directory_fd = view->attached ? beacon_open_directory(path) : -1;
    bool whole =
        slots_visit(fd, front.header.slots_used, view_slot, &viewer) || file_fail_read(path, error);
    beacon_close_directory(viewer.directory_fd);
    return whole;
}

bool ledger_view(const struct ledger *ledger, struct tenant_view *view, struct error *error)
{
    return view_file(ledger->lease_fd, ledger->path, DEPTH_WHOLE, view, error);
}

bool ledger_view_kept(int fd, struct tenant_view *view, bool *alive, struct error *error)
{
    *alive = file_is_locked(fd, RECORD_LEASE_BYTE, F_RDLCK);
    return view_file(fd, "a tenant's record", DEPTH_WHOLE, view, error);
}

struct visit {
    ledger_visitor visitor;
    void *data;
    enum depth depth;
};

static void visit_record(const char *path, int fd, void *data)
{
    const struct visit *visit = data;
    struct tenant_view view;
    struct error error;
    if (view_file(fd, path, visit->depth, &view, &error))
        visit->visitor(&view, NULL, visit->data);
    else
        visit->visitor(NULL, &error, visit->data);
}

bool ledger_visit(const char *directory, ledger_visitor visit, void *data, struct error *error)
{
    return directory_sweep(directory, visit_record, &(struct visit){visit, data, DEPTH_WHOLE},
                           error);
}

bool ledger_visit_accounts(const char *directory, ledger_visitor visit, void *data,
                           struct error *error)
{
    return directory_sweep(directory, visit_record, &(struct visit){visit, data, DEPTH_ACCOUNTS},
                           error);
}

static void visit_removed(const char *path, int fd, void *data)
{
    if (strcmp(strrchr(path, '.'), RECORD_SUFFIX) == 0)
        visit_record(path, fd, data);
}

static void warn_and_visit_removed(const char *path, int fd, void *data)
{
    removed_warn(path);
    visit_removed(path, fd, data);
}

void ledger_visit_removed(const char *directory, bool warns, ledger_visitor visit, void *data)
{
    removed_visit(directory, warns ? warn_and_visit_removed : visit_removed,
                  &(struct visit){visit, data, DEPTH_WHOLE});
}

bool ledger_visit_ceilings(const char *directory, ledger_visitor visit, void *data,
                           struct error *error)
{
    return directory_sweep_ceilings(directory, visit_record,
                                    &(struct visit){visit, data, DEPTH_WHOLE}, error);
}
