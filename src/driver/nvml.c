#include "driver/nvml.h"

#include "driver/mig.h"

#include <dlfcn.h>
#include <stdio.h>

struct short_text gpu_label(unsigned index, const struct instance *instance)
{
    struct short_text out;
    if (instance->exists)
        (void)snprintf(out.text, sizeof out.text, "%u:%u", index, instance->index);
    else
        (void)snprintf(out.text, sizeof out.text, "%u", index);
    return out;
}

static void read_use(const struct nvml *nvml, nvmlDevice_t device, struct card *card,
                     struct process_list *processes)
{
    nvml_read_memory(nvml, device, card);
    if (processes && card->mig != MIG_ON)
        nvml_read_processes(nvml, device, &processes[card->place]);
}

/* A card that is lost or forbidden keeps its place in the list, with nothing known about it. */
static void add_card(const struct nvml *nvml, unsigned index, size_t card_count,
                     struct card_list *list, struct process_list *processes)
{
    struct card *card = &list->cards[list->count];
    *card = (struct card){.index = index, .place = (unsigned)list->count++};
    nvmlDevice_t device;
    if (nvml->nvmlDeviceGetHandleByIndex_v2(index, &device) != NVML_SUCCESS)
        return;
    nvml_read_names(nvml, device, card);
    card->mig = mig_read_mode(nvml, device);
    read_use(nvml, device, card, processes);

    nvmlDevice_t handles[NVML_MOST_INSTANCES];
    size_t count = mig_add_instances(nvml, device, list, card_count - index - 1, handles);
    for (size_t i = 0; i < count; i++)
        read_use(nvml, handles[i], card + 1 + i, processes);
}

bool nvml_is_loaded(void)
{
    return dlopen(NVML_SONAME, RTLD_LAZY | RTLD_NOLOAD) != NULL;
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
    if (!nvml_start(&nvml, error))
        return false;
    size_t count = 0;
    bool counted = nvml_count_cards(&nvml, &count, error);
    for (unsigned i = 0; i < count; i++)
        add_card(&nvml, i, count, list, processes);
    nvml.nvmlShutdown();
    return counted;
}
