#include "ledger/tide.h"

#include "ledger/record.h"

#include <string.h>

static size_t place_of(const struct tide *tide, const struct gpu_uuid *uuid)
{
    size_t i = 0;
    while (i < tide->count && memcmp(&tide->marks[i].uuid, uuid, sizeof *uuid) != 0)
        i++;
    return i;
}

const struct tide_mark *tide_find(const struct tide *tide, const struct gpu_uuid *uuid)
{
    size_t i = place_of(tide, uuid);
    return i < tide->count ? &tide->marks[i] : NULL;
}

static void raise_to(uint64_t *mark_bytes, uint64_t bytes)
{
    if (bytes > *mark_bytes)
        *mark_bytes = bytes;
}

static void raise_marks(struct tide *tide, const struct usage *usage)
{
    size_t i = place_of(tide, &usage->uuid);
    if (i == LEDGER_MOST_GPUS)
        return;
    if (i == tide->count)
        tide->marks[tide->count++].uuid = usage->uuid;
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        raise_to(&tide->marks[i].kind_bytes[kind], usage->kind_bytes[kind]);
    raise_to(&tide->marks[i].pool_in_use_bytes, usage->pool_in_use_bytes);
}

/* A slot keeps its figures until it is taken again. Slots are not added up, because their owners
 * may not have lived at the same time. */
static void raise_to_slot(struct tide *tide, const struct record *record,
                          const struct record_slot *slot)
{
    uint16_t number = atomic_load(&slot->gpu);
    if (number == 0 || number > LEDGER_MOST_GPUS || !atomic_load(&record->gpus[number - 1].ready))
        return;
    struct usage usage = {0};
    uint64_t words[2] = {record->gpus[number - 1].uuid[0], record->gpus[number - 1].uuid[1]};
    memcpy(usage.uuid.bytes, words, sizeof words);
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++)
        usage.kind_bytes[kind] = slot->used_bytes[kind];
    usage.pool_in_use_bytes = min_u64(slot->pool_in_use_bytes, usage.kind_bytes[MEMORY_POOLS]);
    raise_marks(tide, &usage);
}

void tide_sample(struct tide *tide, const struct ledger *ledger)
{
    struct tenant_view view;
    struct error unreadable;
    /* The view also shows that the file has not shrunk under the mapping. */
    if (!ledger_view(ledger, &view, &unreadable))
        return;
    for (size_t i = 0; i < view.gpu_count; i++)
        raise_marks(tide, &view.gpus[i]);
    for (uint32_t i = 0; i < record_slots_used(ledger->record); i++)
        raise_to_slot(tide, ledger->record, &ledger->record->slots[i]);
}
