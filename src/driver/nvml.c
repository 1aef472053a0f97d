#include "driver/nvml.h"

#include "base/units.h"
#include "driver/bare.h"
#include "driver/nvml_types.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define AS_FIELD(required, result, symbol, params) result(*symbol) params;
#define AS_ROW(required, result, symbol, params) {#symbol, (void *)&nvml->symbol, required},

enum {
    FIRST_PROCESS_ROOM = 64,
    MOST_PROCESS_ROOM = 16384
};

struct nvml {
    NVML_CALLS(AS_FIELD)
};

/* Returns the first required symbol that is missing, or NULL. */
static const char *bind_symbols(struct nvml *nvml, void *library)
{
    const struct {
        const char *symbol;
        void *field;
        bool required;
    } rows[] = {NVML_CALLS(AS_ROW)};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        void *address = bare_symbol(library, rows[i].symbol);
        memcpy(rows[i].field, (void *)&address, sizeof address);
        if (!address && rows[i].required)
            return rows[i].symbol;
    }
    return NULL;
}

static void read_memory(const struct nvml *nvml, nvmlDevice_t device, struct card *card)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    if (!nvml->nvmlDeviceGetMemoryInfo_v2 ||
        nvml->nvmlDeviceGetMemoryInfo_v2(device, &memory) != NVML_SUCCESS) {
        nvmlMemory_t old;
        if (nvml->nvmlDeviceGetMemoryInfo(device, &old) != NVML_SUCCESS)
            return;
        memory = (nvmlMemory_v2_t){.total = old.total, .used = old.used};
    }
    card->total_bytes = memory.total;
    card->usable_bytes = memory.total - min_u64(memory.reserved, memory.total);
    card->used_bytes = memory.used;
}

/* The first ABI of the lists has all that is needed, and every driver has it. */
typedef nvmlReturn_t (*list_fn)(nvmlDevice_t, unsigned *count, nvmlProcessInfo_v1_t *entries);

static void add_process(struct process_list *list, const nvmlProcessInfo_v1_t *process)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->entries[i].pid == process->pid)
            return;
    }
    list->entries[list->count++] = (struct card_process){process->pid, process->usedGpuMemory};
}

static nvmlReturn_t add_processes(struct process_list *list, list_fn ask, nvmlDevice_t device)
{
    nvmlReturn_t result = ask ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_ERROR_NOT_SUPPORTED;
    for (unsigned room = FIRST_PROCESS_ROOM;
         result == NVML_ERROR_INSUFFICIENT_SIZE && room <= MOST_PROCESS_ROOM; room *= 4) {
        struct card_process *grown = realloc(list->entries, (list->count + room) * sizeof *grown);
        if (!grown)
            return NVML_ERROR_MEMORY;
        list->entries = grown;
        nvmlProcessInfo_v1_t *found = calloc(room, sizeof *found);
        unsigned count = room;
        result = found ? ask(device, &count, found) : NVML_ERROR_MEMORY;
        for (unsigned i = 0; result == NVML_SUCCESS && i < count && i < room; i++)
            add_process(list, &found[i]);
        free(found);
    }
    return result;
}

/* A card that cannot draw may have no graphics list. */
static void read_processes(const struct nvml *nvml, nvmlDevice_t device, struct process_list *list)
{
    if (add_processes(list, nvml->nvmlDeviceGetComputeRunningProcesses, device) != NVML_SUCCESS)
        return;
    nvmlReturn_t result = add_processes(list, nvml->nvmlDeviceGetGraphicsRunningProcesses, device);
    list->known = result == NVML_SUCCESS || result == NVML_ERROR_NOT_SUPPORTED;
}

/* A card that is lost or forbidden keeps its place in the list, with nothing known about it. */
static void read_card(const struct nvml *nvml, unsigned index, struct card *card,
                      struct process_list *processes)
{
    *card = (struct card){.index = index};
    nvmlDevice_t device;
    if (nvml->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS)
        return;
    if (nvml->nvmlDeviceGetUUID(device, card->uuid, sizeof card->uuid) != NVML_SUCCESS)
        card->uuid[0] = '\0';
    if (nvml->nvmlDeviceGetName(device, card->name, sizeof card->name) != NVML_SUCCESS)
        card->name[0] = '\0';
    read_memory(nvml, device, card);
    if (processes)
        read_processes(nvml, device, processes);
}

bool nvml_list_cards(struct card_list *list, struct error *error)
{
    return nvml_list_cards_in_use(list, NULL, error);
}

bool nvml_list_cards_in_use(struct card_list *list, struct process_list *processes,
                            struct error *error)
{
    struct nvml nvml = {0};
    list->count = 0;
    /* It stays loaded: it is not written to be unloaded. */
    void *library = dlopen(NVML_SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "no NVIDIA driver was found (%s)", dlerror());
    const char *missing = bind_symbols(&nvml, library);
    if (missing)
        return fail(error, NVML_SONAME " lacks %s; update the driver", missing);
    nvmlReturn_t result = nvml.nvmlInit_v2();
    if (result != NVML_SUCCESS)
        return fail(error, "NVML cannot start (%s)", nvml.nvmlErrorString(result));

    unsigned count = 0;
    result = nvml.nvmlDeviceGetCount_v2(&count);
    if (result == NVML_SUCCESS)
        list->count = min_u64(count, NVML_MOST_CARDS);
    else
        fail(error, "NVML cannot count the GPUs (%s)", nvml.nvmlErrorString(result));
    for (unsigned i = 0; i < list->count; i++)
        read_card(&nvml, i, &list->cards[i], processes ? &processes[i] : NULL);
    nvml.nvmlShutdown();
    return result == NVML_SUCCESS;
}
