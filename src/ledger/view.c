/* Reading records. They are copied with pread and checked, since another user's file can hold
 * anything and can shrink at any time. */
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fills `place` with each record entry's index in the view, or -1. */
static void view_gpus(const struct record *record, struct tenant_view *view, int *place)
{
    for (size_t i = 0; i < LEDGER_MOST_GPUS; i++) {
        const struct record_gpu *gpu = &record->gpus[i];
        place[i] = gpu->ready ? (int)view->gpu_count++ : -1;
        if (place[i] < 0)
            continue;
        struct usage *usage = &view->gpus[place[i]];
        *usage = (struct usage){.card_bytes = gpu->card_bytes,
                                .peak_bytes = gpu->peak_bytes,
                                .refused_allocations = gpu->refused_allocations,
                                .gpu_ns = gpu->gpu_ns,
                                .throttled_ns = gpu->throttled_ns};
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

static void view_slots(const struct record *record, int fd, const int *place,
                       struct tenant_view *view)
{
    struct member *member_of[LEDGER_MOST_SLOTS] = {0};
    uint32_t used = record_slots_used(record);
    for (uint32_t i = 0; i < used; i++) {
        const struct record_slot *slot = &record->slots[i];
        if (slot->generation % 2 == 0 || slot->process >= LEDGER_MOST_SLOTS ||
            slot->gpu > LEDGER_MOST_GPUS ||
            !file_is_locked(fd, RECORD_FIRST_SLOT_BYTE + (int)i, F_WRLCK))
            continue;
        if (!member_of[slot->process]) {
            member_of[slot->process] = &view->members[view->member_count++];
            *member_of[slot->process] = (struct member){.pid = slot->pid};
        }
        if (slot->gpu > 0 && place[slot->gpu - 1] >= 0) {
            int gpu = place[slot->gpu - 1];
            member_of[slot->process]->gpus |= UINT32_C(1) << gpu;
            member_of[slot->process]->memory_bytes[gpu] += slot_used_bytes(slot);
            add_slot(&view->gpus[gpu], slot);
        }
    }
}

static bool view_file(int fd, const char *path, struct tenant_view *view, struct error *error)
{
    struct stat status = {0};
    struct record *record = fd < 0 ? NULL : calloc(1, sizeof *record);
    bool ok = record && file_stat(fd, &status) &&
              pread(fd, record, offsetof(struct record, timelines), 0) >= 0;
    if (!ok)
        fail(error, "cannot read %s: %m", path);
    else
        ok = record_check(&record->header, status.st_size, path, error);

    if (ok) {
        int place[LEDGER_MOST_GPUS];
        memset(view, 0, sizeof *view);
        view->spec = record_spec(&record->header);
        view->uid = status.st_uid;
        view->attached = record_slots_used(record) > 0;
        view_gpus(record, view, place);
        view_slots(record, fd, place, view);
    }
    free(record);
    return ok;
}

bool ledger_view(const struct ledger *ledger, struct tenant_view *view, struct error *error)
{
    return view_file(ledger->lease_fd, ledger->path, view, error);
}

struct visit {
    ledger_visitor visitor;
    void *data;
};

static void visit_record(const char *path, int fd, void *data)
{
    const struct visit *visit = data;
    struct tenant_view view;
    struct error error;
    if (view_file(fd, path, &view, &error))
        visit->visitor(&view, NULL, visit->data);
    else
        visit->visitor(NULL, &error, visit->data);
}

bool ledger_visit(const char *directory, ledger_visitor visit, void *data, struct error *error)
{
    return directory_sweep(directory, visit_record, &(struct visit){visit, data}, error);
}
