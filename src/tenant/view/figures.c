#include "tenant/view/figures.h"

#include "tenant/view/subject.h"

/* The total that CUDA reports for the bare card, where the ledger has it. An outer tenant has met
 * every process that an inner one has, so its figure is the surer. */
static uint64_t recorded_card_bytes(const struct subject *subject, const struct subject_card *card)
{
    for (int level = subject->levels - 1; level >= 0; level--) {
        if (card->glimpses[level].card_bytes)
            return card->glimpses[level].card_bytes;
    }
    return 0;
}

/* The same total by NVML. One too old to tell what the driver reserves gives only `whole_bytes`. */
static uint64_t usable_card_bytes(nvmlDevice_t device, uint64_t whole_bytes)
{
    nvmlDeviceGetMemoryInfo_v2_fn get = nvml_real()->nvmlDeviceGetMemoryInfo_v2;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    if (!get || get(device, &memory) != NVML_SUCCESS)
        return whole_bytes;
    return memory.total - min_u64(memory.reserved, memory.total);
}

/* Turns the card's `total` and `free` into the tenant's four figures. What the tenant neither uses
 * nor can have counts as reserved: it is held by the rest of an outer tenant, the card is short of
 * it, or an allocation is under way. */
static void show(struct subject *subject, nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    struct subject_card card;
    subject_read_card(subject, device, &card, NULL, NULL);
    uint64_t card_bytes = recorded_card_bytes(subject, &card);
    if (!card_bytes)
        card_bytes = usable_card_bytes(device, memory->total);

    uint64_t total_bytes = card_bytes;
    uint64_t free_bytes = subject->blind ? 0 : memory->free;
    for (int level = 0; level < subject->levels; level++) {
        uint64_t quota_bytes =
            tighter_limit(limits_quota_bytes(&subject->glances[level].spec.limits, card_bytes),
                          card.glimpses[level].limits.memory_bytes);
        uint64_t held_bytes = card.glimpses[level].used_bytes + card.glimpses[level].reserved_bytes;
        if (!quota_bytes)
            continue;
        total_bytes = min_u64(total_bytes, quota_bytes);
        free_bytes = min_u64(free_bytes, quota_bytes - min_u64(held_bytes, quota_bytes));
    }
    memory->total = total_bytes;
    memory->used = min_u64(card.glimpses[0].used_bytes, total_bytes);
    memory->free = min_u64(free_bytes, total_bytes - memory->used);
    memory->reserved = total_bytes - memory->used - memory->free;
}

nvmlReturn_t view_memory(nvmlDeviceGetMemoryInfo_fn real, nvmlDevice_t device, nvmlMemory_t *memory)
{
    struct subject subject;
    nvmlReturn_t result = real(device, memory);
    if (result != NVML_SUCCESS || !subject_open(&subject))
        return result;

    nvmlMemory_v2_t shown = {.total = memory->total, .free = memory->free};
    show(&subject, device, &shown);
    subject_close(&subject);
    /* This version has no field for what is reserved, and NVML counts it as used. */
    *memory = (nvmlMemory_t){
        .total = shown.total, .free = shown.free, .used = shown.used + shown.reserved};
    return result;
}

nvmlReturn_t view_memory_v2(nvmlDeviceGetMemoryInfo_v2_fn real, nvmlDevice_t device,
                            nvmlMemory_v2_t *memory)
{
    struct subject subject;
    nvmlReturn_t result = real(device, memory);
    if (result != NVML_SUCCESS)
        return result;

    if (memory->version != nvmlMemory_v2) {
        subject_note_gap("this program asks nvmlDeviceGetMemoryInfo_v2 for a newer structure, and "
                         "sees the whole card; upgrade Tranche");
    } else if (subject_open(&subject)) {
        show(&subject, device, memory);
        subject_close(&subject);
    }
    return result;
}
