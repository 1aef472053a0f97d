/* The compute list comes from the ledger alone, so it needs no PID from NVML. The ledger cannot
 * tell who also draws or uses MPS, so those lists hold the members that NVML's own list names.
 *
 * NVML is always asked first, with the caller's bad arguments if there are any, so errors are its
 * own. Each ABI's entry is a prefix of nvmlProcessDetail_v1_t. */
#include "tenant/view/processes.h"

#include "tenant/view/subject.h"

#include <stdlib.h>
#include <string.h>

#define NO_INSTANCE 0xffffffffU

enum {
    SPARE_ENTRIES = 16, /* for processes that start between two calls */
    MOST_ATTEMPTS = 4
};

struct list {
    char *entries;
    size_t entry_bytes;
    unsigned room;
    unsigned count; /* more than `room` when they do not fit */
};

struct query {
    nvmlDevice_t device;
    enum process_kind kind;
    process_list_fn real; /* NULL for the detail list */
    struct list real_list;
    struct list shown;
};

static nvmlProcessInfo_v1_t *entry_at(const struct list *list, unsigned index)
{
    return (nvmlProcessInfo_v1_t *)(list->entries + (index * list->entry_bytes));
}

static unsigned filled(const struct list *list)
{
    return (unsigned)min_u64(list->count, list->room);
}

static nvmlProcessInfo_v1_t *find(const struct list *list, unsigned pid)
{
    for (unsigned i = 0; i < filled(list); i++) {
        if (entry_at(list, i)->pid == pid)
            return entry_at(list, i);
    }
    return NULL;
}

static nvmlReturn_t ask(const struct query *query, unsigned *count, void *entries)
{
    if (query->real)
        return query->real(query->device, count, entries);
    nvmlProcessDetailList_t details = {nvmlProcessDetailList_v1, query->kind, *count, entries};
    nvmlReturn_t result =
        nvml_real()->nvmlDeviceGetRunningProcessDetailList(query->device, &details);
    *count = details.numProcArrayEntries;
    return result;
}

/* Fills `real_list`, given the answer to a call that had no room. */
static nvmlReturn_t fetch_real_list(struct query *query, nvmlReturn_t result, unsigned count)
{
    struct list *list = &query->real_list;
    for (int i = 0; i < MOST_ATTEMPTS && result == NVML_ERROR_INSUFFICIENT_SIZE; i++) {
        free(list->entries);
        list->room = count = (2 * count) + SPARE_ENTRIES;
        list->entries = calloc(list->room, list->entry_bytes);
        result = list->entries ? ask(query, &count, list->entries) : NVML_ERROR_MEMORY;
        list->count = result == NVML_SUCCESS ? count : 0;
    }
    return result;
}

/* Members in different PID namespaces can have one PID, and NVML lists a PID once. */
static void add_member(int32_t pid, uint64_t used_bytes, void *data)
{
    struct query *query = data;
    struct list *shown = &query->shown;
    if (query->kind != PROCESSES_COMPUTE && !find(&query->real_list, (unsigned)pid))
        return;
    nvmlProcessInfo_v1_t *same = find(shown, (unsigned)pid);
    if (same) {
        same->usedGpuMemory += used_bytes;
        return;
    }
    nvmlProcessDetail_v1_t entry = {.pid = (unsigned)pid,
                                    .usedGpuMemory = used_bytes,
                                    .gpuInstanceId = NO_INSTANCE,
                                    .computeInstanceId = NO_INSTANCE};
    if (shown->count < shown->room)
        memcpy(entry_at(shown, shown->count), &entry, shown->entry_bytes);
    shown->count++;
}

static unsigned instance_id(nvmlDeviceGetGpuInstanceId_fn get, nvmlDevice_t device)
{
    unsigned id = 0;
    return get && get(device, &id) == NVML_SUCCESS ? id : NO_INSTANCE;
}

static void name_instance(const struct list *list, nvmlDevice_t device)
{
    unsigned gpu_id = instance_id(nvml_real()->nvmlDeviceGetGpuInstanceId, device);
    unsigned compute_id = instance_id(nvml_real()->nvmlDeviceGetComputeInstanceId, device);
    for (unsigned i = 0; list->entry_bytes >= sizeof(nvmlProcessInfo_t) && i < filled(list); i++) {
        nvmlProcessInfo_t *entry = (nvmlProcessInfo_t *)entry_at(list, i);
        entry->gpuInstanceId = gpu_id;
        entry->computeInstanceId = compute_id;
    }
}

static bool is_refusal(nvmlReturn_t result)
{
    return result != NVML_SUCCESS && result != NVML_ERROR_INSUFFICIENT_SIZE &&
           result != NVML_ERROR_NOT_SUPPORTED;
}

static nvmlReturn_t list_members(struct subject *subject, struct query *query, size_t entry_bytes,
                                 unsigned *count, void *entries)
{
    query->real_list = (struct list){.entry_bytes = entry_bytes};
    query->shown = (struct list){entries, entry_bytes, entries ? *count : 0, 0};

    unsigned real_count = entries ? 0 : *count;
    nvmlReturn_t result = ask(query, &real_count, NULL);
    if (query->kind != PROCESSES_COMPUTE)
        result = fetch_real_list(query, result, real_count);
    if (!is_refusal(result)) {
        struct subject_card card;
        subject_read_card(subject, query->device, &card, add_member, query);
        if (card.is_instance)
            name_instance(&query->shown, query->device);
        *count = query->shown.count;
        result = *count > query->shown.room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
    }
    free(query->real_list.entries);
    return result;
}

nvmlReturn_t view_processes(process_list_fn real, enum process_kind kind, size_t entry_bytes,
                            nvmlDevice_t device, unsigned *count, void *entries)
{
    struct subject subject;
    if (!count || !subject_open(&subject))
        return real(device, count, entries);
    struct query query = {.device = device, .kind = kind, .real = real};
    nvmlReturn_t result = list_members(&subject, &query, entry_bytes, count, entries);
    subject_close(&subject);
    return result;
}

nvmlReturn_t view_process_details(nvmlDeviceGetRunningProcessDetailList_fn real,
                                  nvmlDevice_t device, nvmlProcessDetailList_t *list)
{
    struct subject subject;
    if (!list || list->version != nvmlProcessDetailList_v1 || list->mode > PROCESSES_MPS) {
        nvmlReturn_t result = real(device, list);
        if (result == NVML_SUCCESS || result == NVML_ERROR_INSUFFICIENT_SIZE)
            subject_note_gap("this program asks nvmlDeviceGetRunningProcessDetailList for a newer "
                             "kind of list, and sees every process; upgrade Tranche");
        return result;
    }
    if (!subject_open(&subject))
        return real(device, list);
    struct query query = {.device = device, .kind = (enum process_kind)list->mode};
    nvmlReturn_t result = list_members(&subject, &query, sizeof *list->procArray,
                                       &list->numProcArrayEntries, list->procArray);
    subject_close(&subject);
    return result;
}
