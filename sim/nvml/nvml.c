/* libnvidia-ml.so.1: a reader of the machine that libcuda.so.1 writes. */
#include "base/clock.h"
#include "machine/machine.h"
#include "machine/slices.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define MEMORY_V2_VERSION 0x02000028U
#define DETAIL_LIST_VERSION 0x01000018U
#define FIRST_MAJOR_WITH_DETAILS 9
#define NO_INSTANCE 0xffffffffU
#define FOREIGN_PID_OFFSET 5000000U /* beyond any real PID */

enum result {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    FUNCTION_NOT_FOUND = 13,
    UNKNOWN = 999
};

struct memory_v1 {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

struct utilization {
    unsigned gpu, memory;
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

/* A handle points at its card's index. */
typedef const int *device;
static const int CARDS[MAX_CARDS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int users;
static long counted_calls;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* A child may go on asking, whatever the other threads were doing at the fork. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* TRANCHE_SIM_FAIL may name a function with or without its version. */
static bool must_fail(const char *name)
{
    size_t length = strlen(settings.fail_function);
    return length && strncmp(name, settings.fail_function, length) == 0 &&
           (!name[length] || name[length] == '_') && ++counted_calls == settings.fail_call;
}

static enum result start(const char *name)
{
    struct error error;
    pthread_mutex_lock(&lock);
    bool ready = users > 0 || (settings_load(&error) && machine_open(&error));
    bool fails = ready && must_fail(name);
    users += ready && !fails;
    pthread_mutex_unlock(&lock);
    if (ready)
        return fails ? UNKNOWN : SUCCESS;
    complain("%s", error.text);
    return DRIVER_NOT_LOADED;
}

static enum result stop(void)
{
    users--;
    return SUCCESS;
}

static bool is_device(device handle)
{
    for (int card = 0; card < settings.card_count; card++) {
        if (handle == &CARDS[card])
            return true;
    }
    return false;
}

static enum result put_text(char *buffer, unsigned length, const char *text)
{
    if (!buffer)
        return INVALID_ARGUMENT;
    if (strlen(text) >= length)
        return INSUFFICIENT_SIZE;
    memcpy(buffer, text, strlen(text) + 1);
    return SUCCESS;
}

static enum result driver_version(char *buffer, unsigned length)
{
    static const struct {
        int cuda;
        const char *text;
    } branches[] = {{13000, "580.0.0"}, {12080, "570.0.0"}, {12040, "550.0.0"},
                    {12000, "525.0.0"}, {11040, "470.0.0"}, {0, "465.0.0"}};
    size_t i = 0;
    while (branches[i].cuda > settings.driver_version)
        i++;
    return put_text(buffer, length, branches[i].text);
}

static enum result by_index(unsigned index, device *handle)
{
    if (!handle || index >= (unsigned)settings.card_count)
        return INVALID_ARGUMENT;
    *handle = &CARDS[index];
    return SUCCESS;
}

static enum result by_uuid(const char *wanted, device *handle)
{
    if (!wanted || !handle)
        return INVALID_ARGUMENT;
    for (int card = 0; card < settings.card_count; card++) {
        char uuid[UUID_TEXT_BYTES];
        card_uuid_text(card, uuid);
        if (strcmp(uuid, wanted) == 0)
            return by_index((unsigned)card, handle);
    }
    return NOT_FOUND;
}

static enum result uuid_of(int card, char *buffer, unsigned length)
{
    char uuid[UUID_TEXT_BYTES];
    card_uuid_text(card, uuid);
    return put_text(buffer, length, uuid);
}

static enum result memory_v2_of(int card, struct memory_v2 *memory)
{
    if (!memory)
        return INVALID_ARGUMENT;
    if (memory->version != MEMORY_V2_VERSION)
        return FUNCTION_NOT_FOUND;
    memory->total = settings.model->physical_bytes;
    memory->reserved = memory->total - settings.model->total_bytes;
    memory->used = machine_used_bytes(card);
    memory->free = settings.model->total_bytes - memory->used;
    return SUCCESS;
}

static struct memory_v1 memory_v1_of(int card)
{
    struct memory_v2 memory = {.version = MEMORY_V2_VERSION};
    memory_v2_of(card, &memory);
    return (struct memory_v1){memory.total, memory.free, memory.used + memory.reserved};
}

/* Nothing draws on a simulated card, and it has no MPS server. */
static enum result list_processes(int card, enum mode mode, unsigned *count, void *list,
                                  size_t entry_bytes)
{
    if (!count || (*count && !list))
        return INVALID_ARGUMENT;
    if (settings.nvml_pids == PIDS_UNSUPPORTED)
        return NOT_SUPPORTED;
    unsigned room = *count;
    *count = 0;
    if (mode != COMPUTE || settings.nvml_pids == PIDS_EMPTY)
        return SUCCESS;
    for (int slot = 1; slot < SLOT_COUNT; slot++) {
        struct process process = {(unsigned)machine->pids[slot], machine_process_bytes(card, slot),
                                  NO_INSTANCE, NO_INSTANCE, 0};
        if (process.used_bytes == 0)
            continue;
        if (settings.nvml_pids == PIDS_FOREIGN)
            process.pid += FOREIGN_PID_OFFSET;
        if (*count < room)
            memcpy((char *)list + (*count * entry_bytes), &process, entry_bytes);
        ++*count;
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

#define EXPORT __attribute__((visibility("default")))
#define ANSWER(pointer, value) ((pointer) ? (*(pointer) = (value), SUCCESS) : INVALID_ARGUMENT)

#define INIT(name, params)          \
    EXPORT enum result name params; \
    enum result name params         \
    {                               \
        return start(#name);        \
    }

#define CALL(name, params, action)                          \
    EXPORT enum result name params;                         \
    enum result name params                                 \
    {                                                       \
        pthread_mutex_lock(&lock);                          \
        enum result result = UNINITIALIZED;                 \
        if (users > 0)                                      \
            result = must_fail(#name) ? UNKNOWN : (action); \
        pthread_mutex_unlock(&lock);                        \
        return result;                                      \
    }

#define ASK(name, action, ...) \
    CALL(name, (device card, __VA_ARGS__), is_device(card) ? (action) : INVALID_ARGUMENT)

#define LIST(name, mode, first_field_left_out)                                                    \
    ASK(name,                                                                                     \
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
CALL(nvmlShutdown, (void), stop())
CALL(nvmlSystemGetDriverVersion, (char *text, unsigned length), driver_version(text, length))
CALL(nvmlSystemGetCudaDriverVersion, (int *version), ANSWER(version, settings.driver_version))
CALL(nvmlSystemGetCudaDriverVersion_v2, (int *version), ANSWER(version, settings.driver_version))
CALL(nvmlDeviceGetCount, (unsigned *count), ANSWER(count, (unsigned)settings.card_count))
CALL(nvmlDeviceGetCount_v2, (unsigned *count), ANSWER(count, (unsigned)settings.card_count))
CALL(nvmlDeviceGetHandleByIndex, (unsigned index, device *card), by_index(index, card))
CALL(nvmlDeviceGetHandleByIndex_v2, (unsigned index, device *card), by_index(index, card))
CALL(nvmlDeviceGetHandleByUUID, (const char *uuid, device *card), by_uuid(uuid, card))
ASK(nvmlDeviceGetIndex, ANSWER(index, (unsigned)*card), unsigned *index)
ASK(nvmlDeviceGetName, put_text(text, length, settings.model->name), char *text, unsigned length)
ASK(nvmlDeviceGetUUID, uuid_of(*card, text, length), char *text, unsigned length)
ASK(nvmlDeviceGetMemoryInfo, ANSWER(memory, memory_v1_of(*card)), struct memory_v1 *memory)
ASK(nvmlDeviceGetMemoryInfo_v2, memory_v2_of(*card, memory), struct memory_v2 *memory)
ASK(nvmlDeviceGetUtilizationRates,
    ANSWER(rates, ((struct utilization){slices_utilization_percent(*card, clock_now_ns()), 0})),
    struct utilization *rates)
LISTS(nvmlDeviceGetComputeRunningProcesses, COMPUTE)
LISTS(nvmlDeviceGetGraphicsRunningProcesses, GRAPHICS)
LISTS(nvmlDeviceGetMPSComputeRunningProcesses, MPS)
ASK(nvmlDeviceGetRunningProcessDetailList, list_details(*card, list), struct detail_list *list)
// clang-format on

EXPORT const char *nvmlErrorString(enum result result);
const char *nvmlErrorString(enum result result)
{
    static const char *const texts[] = {
        [SUCCESS] = "Success",
        [UNINITIALIZED] = "Uninitialized",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [NOT_SUPPORTED] = "Not Supported",
        [NOT_FOUND] = "Not Found",
        [INSUFFICIENT_SIZE] = "Insufficient Size",
        [DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [FUNCTION_NOT_FOUND] = "Function Not Found",
    };
    return result < COUNT_OF(texts) && texts[result] ? texts[result] : "Unknown Error";
}
