/* libnvidia-ml.so.1: a reader of the machine that libcuda.so.1 writes. */
#include "machine/machine.h"
#include "machine/pids.h"
#include "nvml/instances.h"

#include <stdio.h>
#include <string.h>

#define MEMORY_V2_VERSION 0x02000028U
#define DETAIL_LIST_VERSION 0x01000018U
#define FIRST_MAJOR_WITH_DETAILS 9
#define FIRST_DRIVER_LISTING_CLIENTS 13000 /* in the compute list; the only one that was seen */
#define NO_INSTANCE 0xffffffffU
#define FOREIGN_PID_OFFSET 5000000U /* beyond any real PID */

struct memory_v1 {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

/* Only the detail list has every field. */
struct process {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
    unsigned long long protected_bytes;
};

enum mode {
    COMPUTE,
    GRAPHICS,
    MPS
};

struct detail_list {
    unsigned version, mode, count;
    struct process *processes;
};

static const char *driver_version(void)
{
    static const struct {
        int cuda;
        const char *text;
    } branches[] = {{13020, "595.0.0"}, {13010, "590.0.0"}, {13000, "580.0.0"}, {12080, "570.0.0"},
                    {12040, "550.0.0"}, {12000, "525.0.0"}, {11040, "470.0.0"}, {0, "465.0.0"}};
    size_t i = 0;
    while (branches[i].cuda > settings.driver_version)
        i++;
    return branches[i].text;
}

static enum result library_version(char *buffer, unsigned length)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%d.%s", settings.driver_version / 1000, driver_version());
    return put_text(buffer, length, text);
}

static enum result by_index(unsigned index, device *handle)
{
    if (!handle || index >= (unsigned)settings.gpu_count)
        return INVALID_ARGUMENT;
    return call_give_handle(call_renumber((int)index), handle);
}

static enum result by_uuid(const char *wanted, device *handle)
{
    if (!wanted || !handle)
        return INVALID_ARGUMENT;
    for (int card = 0; card < settings.card_count; card++) {
        char uuid[UUID_TEXT_BYTES];
        card_uuid_text(card, uuid);
        if (strcmp(uuid, wanted) == 0 && !instance_is_destroyed(card))
            return call_give_handle(card, handle);
    }
    return NOT_FOUND;
}

static enum result uuid_of(int card, char *buffer, unsigned length)
{
    char uuid[UUID_TEXT_BYTES];
    card_uuid_text(card, uuid);
    return put_text(buffer, length, uuid);
}

static enum result name_of(int card, char *buffer, unsigned length)
{
    char name[96];
    card_name(card, name, sizeof name);
    return put_text(buffer, length, name);
}

static unsigned index_of(int card)
{
    return mig_instance(card) ? mig_instance(card)->index : (unsigned)call_renumber(card);
}

static enum result memory_v2_of(int card, struct memory_v2 *memory)
{
    if (!memory)
        return INVALID_ARGUMENT;
    if (memory->version != MEMORY_V2_VERSION)
        return FUNCTION_NOT_FOUND;
    if (instances_check_privilege(card) != SUCCESS)
        return NO_PERMISSION;
    memory->total = mig_instance(card) ? card_total_bytes(card) : settings.model->physical_bytes;
    memory->reserved = memory->total - card_total_bytes(card);
    memory->used = machine_used_bytes(card);
    memory->free = card_total_bytes(card) - memory->used;
    return SUCCESS;
}

static enum result memory_v1_of(int card, struct memory_v1 *old)
{
    struct memory_v2 memory = {.version = MEMORY_V2_VERSION};
    enum result result = memory_v2_of(card, &memory);
    struct memory_v1 answer = {memory.total, memory.free, memory.used + memory.reserved};
    return result == SUCCESS ? ANSWER(old, answer) : result;
}

static uint64_t listed_bytes(int card, int slot, enum mode mode)
{
    bool is_client = clients_server_of(slot) != NOBODY;
    uint64_t bytes = machine_process_bytes(card, slot);
    if (mode == MPS)
        return is_client ? bytes : 0;
    if (settings.driver_version >= FIRST_DRIVER_LISTING_CLIENTS)
        return bytes;
    for (int client = 1; bytes && client < SLOT_COUNT; client++)
        bytes += clients_has(slot, client) ? machine_process_bytes(card, client) : 0;
    return is_client ? 0 : bytes;
}

static void add_processes(int card, enum mode mode, unsigned *count, unsigned room, void *list,
                          size_t entry_bytes)
{
    const struct mig_instance *instance = mig_instance(card);
    uint32_t own_namespace = pids_own_namespace();
    for (int slot = 1; slot <= machine_last_slot(); slot++) {
        struct process process = {0, listed_bytes(card, slot, mode),
                                  instance ? instance->gpu_instance_id : NO_INSTANCE,
                                  instance ? instance->compute_instance_id : NO_INSTANCE, 0};
        process.pid = process.used_bytes ? (unsigned)pids_of_slot(slot, own_namespace) : 0;
        if (process.pid == 0)
            continue;
        if (settings.nvml_pids == PIDS_FOREIGN)
            process.pid += FOREIGN_PID_OFFSET;
        if (*count < room)
            memcpy((char *)list + (*count * entry_bytes), &process, entry_bytes);
        ++*count;
    }
}

/* Nothing draws on a simulated card. */
static enum result list_processes(int card, enum mode mode, unsigned *count, void *list,
                                  size_t entry_bytes)
{
    if (!count || (*count && !list))
        return INVALID_ARGUMENT;
    if (settings.nvml_pids == PIDS_UNSUPPORTED)
        return NOT_SUPPORTED;
    if (instances_check_privilege(card) != SUCCESS)
        return NO_PERMISSION;
    unsigned room = *count;
    *count = 0;
    if (mode == GRAPHICS || settings.nvml_pids == PIDS_EMPTY)
        return SUCCESS;
    for (int part = 0; part < settings.card_count; part++) {
        if (part == card || card_physical(part) == card)
            add_processes(part, mode, count, room, list, entry_bytes);
    }
    return *count <= room ? SUCCESS : INSUFFICIENT_SIZE;
}

static enum result list_details(int card, struct detail_list *list)
{
    if (!list || list->version != DETAIL_LIST_VERSION || list->mode > MPS)
        return INVALID_ARGUMENT;
    if (settings.model->major < FIRST_MAJOR_WITH_DETAILS)
        return NOT_SUPPORTED;
    return list_processes(card, (enum mode)list->mode, &list->count, list->processes,
                          sizeof(struct process));
}

#define INIT(name, params)          \
    EXPORT enum result name params; \
    enum result name params         \
    {                               \
        return call_start(#name);   \
    }

#define LIST(name, mode, first_field_left_out)                                                    \
    ASK_ANY(                                                                                      \
        name,                                                                                     \
        list_processes(*card, mode, count, list, offsetof(struct process, first_field_left_out)), \
        unsigned *count, void *list)

#define LISTS(name, mode)                  \
    LIST(name, mode, gpu_instance)         \
    LIST(name##_v2, mode, protected_bytes) \
    LIST(name##_v3, mode, protected_bytes)

// clang-format off
INIT(nvmlInit, (void))
INIT(nvmlInit_v2, (void))
INIT(nvmlInitWithFlags, (__attribute__((unused)) unsigned flags))
RELEASE(nvmlShutdown, (void), call_stop())
CALL(nvmlSystemGetDriverVersion, (char *text, unsigned length),
     put_text(text, length, driver_version()))
CALL(nvmlSystemGetNVMLVersion, (char *text, unsigned length), library_version(text, length))
CALL(nvmlSystemGetCudaDriverVersion, (int *version), ANSWER(version, settings.driver_version))
CALL(nvmlSystemGetCudaDriverVersion_v2, (int *version), ANSWER(version, settings.driver_version))
CALL(nvmlDeviceGetCount, (unsigned *count), ANSWER(count, (unsigned)settings.gpu_count))
CALL(nvmlDeviceGetCount_v2, (unsigned *count), ANSWER(count, (unsigned)settings.gpu_count))
CALL(nvmlDeviceGetHandleByIndex, (unsigned index, device *card), by_index(index, card))
CALL(nvmlDeviceGetHandleByIndex_v2, (unsigned index, device *card), by_index(index, card))
CALL(nvmlDeviceGetHandleByUUID, (const char *uuid, device *card), by_uuid(uuid, card))
ASK_ANY(nvmlDeviceGetIndex, ANSWER(index, index_of(*card)), unsigned *index)
ASK_ANY(nvmlDeviceGetName, name_of(*card, text, length), char *text, unsigned length)
ASK_ANY(nvmlDeviceGetUUID, uuid_of(*card, text, length), char *text, unsigned length)
ASK_ANY(nvmlDeviceGetMemoryInfo, memory_v1_of(*card, memory), struct memory_v1 *memory)
ASK_ANY(nvmlDeviceGetMemoryInfo_v2, memory_v2_of(*card, memory), struct memory_v2 *memory)
LISTS(nvmlDeviceGetComputeRunningProcesses, COMPUTE)
LISTS(nvmlDeviceGetGraphicsRunningProcesses, GRAPHICS)
LISTS(nvmlDeviceGetMPSComputeRunningProcesses, MPS)
ASK_ANY(nvmlDeviceGetRunningProcessDetailList, list_details(*card, list), struct detail_list *list)
// clang-format on

EXPORT const char *nvmlErrorString(enum result result);
const char *nvmlErrorString(enum result result)
{
    static const char *const texts[] = {
        [SUCCESS] = "Success",
        [UNINITIALIZED] = "Uninitialized",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [NOT_SUPPORTED] = "Not Supported",
        [NO_PERMISSION] = "Insufficient Permissions",
        [NOT_FOUND] = "Not Found",
        [INSUFFICIENT_SIZE] = "Insufficient Size",
        [DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [TIMEOUT] = "Timeout",
        [FUNCTION_NOT_FOUND] = "Function Not Found",
        [GPU_IS_LOST] = "GPU is lost",
        [VERSION_MISMATCH] = "Driver/library version mismatch",
    };
    return result < COUNT_OF(texts) && texts[result] ? texts[result] : "Unknown Error";
}
