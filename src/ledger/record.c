#include "ledger/record.h"

#include "base/map.h"
#include "policy/groups.h"

#include <string.h>
#include <unistd.h>

bool record_check(const struct record_header *header, int64_t file_bytes, const char *path,
                  struct error *error)
{
    if (file_bytes < (int64_t)sizeof *header ||
        memcmp(header->magic, RECORD_MAGIC, sizeof header->magic) != 0)
        return fail(
            error, "%s is in use but is not a tenant record; end the processes that hold it", path);
    if (header->version != RECORD_VERSION)
        return fail(error,
                    "%s has format version %u and this release reads version %d; use the release "
                    "that started the tenant",
                    path, header->version, RECORD_VERSION);
    if (header->record_bytes < sizeof(struct record) || file_bytes < header->record_bytes ||
        header->compute_ppm > WHOLE_PPM || header->memory_ppm > WHOLE_PPM ||
        header->guarantee_ppm > WHOLE_PPM || header->priority > PRIORITY_HIGH ||
        header->sms_ppm > WHOLE_PPM)
        return fail(error, "%s is damaged; end that tenant's processes and start it again", path);
    return true;
}

static struct limits first_limits(const struct record_header *header)
{
    return (struct limits){.memory_bytes = header->memory_bytes,
                           .memory_ppm = header->memory_ppm,
                           .compute_ppm = header->compute_ppm,
                           .guarantee_ppm = header->guarantee_ppm,
                           .priority = header->priority,
                           .sms_count = header->sms_count,
                           .sms_ppm = header->sms_ppm};
}

struct limits record_limits(const struct record_header *header)
{
    struct limits limits = first_limits(header);
    uint64_t memory = atomic_load(&header->changed[CHANGED_MEMORY]);
    uint64_t amount = memory & (CHANGED_IS_PPM - 1);
    if (memory) {
        limits.memory_bytes = memory & CHANGED_IS_PPM ? 0 : amount;
        limits.memory_ppm = memory & CHANGED_IS_PPM ? (uint32_t)min_u64(amount, WHOLE_PPM) : 0;
    }
    limits.compute_ppm = record_share(header, CHANGED_COMPUTE, limits.compute_ppm);
    limits.guarantee_ppm = record_share(header, CHANGED_GUARANTEE, limits.guarantee_ppm);
    uint64_t priority = atomic_load(&header->changed[CHANGED_PRIORITY]);
    if (priority)
        limits.priority = (enum priority)min_u64(priority & ~CHANGED_IS_SET, PRIORITY_HIGH);
    return limits;
}

struct tenant_spec record_spec(const struct record_header *header)
{
    struct tenant_spec spec = {.role = header->role,
                               .limits = record_limits(header),
                               .inherited = atomic_load(&header->inherited),
                               .concurrent = header->concurrent != 0,
                               .first_limits = first_limits(header),
                               .run_state = record_run_state(header),
                               .changes = atomic_load(&header->changes),
                               .controllable = header->controllable != 0};
    memcpy(spec.name, header->name, sizeof spec.name - 1);
    memcpy(spec.parent, header->parent, sizeof spec.parent - 1);
    memcpy(spec.job, header->job, sizeof spec.job - 1);
    return spec;
}

struct partition record_partition(const struct record_gpu *gpu, bool *claiming)
{
    uint64_t word = atomic_load(&gpu->sm_groups);
    struct split split = split_of_word(atomic_load(&gpu->sm_split));
    if (split.groups > SPLIT_MOST_GROUPS || !split.group_sms)
        split = (struct split){0};
    struct partition partition = {split, word & groups_all(&split)};
    *claiming = partition.groups && !(word & GROUPS_ARE_SETTLED);
    return partition;
}

struct tenant_spec ledger_spec(const struct ledger *ledger)
{
    return record_spec(&ledger->record->header);
}

static uint64_t key_of(const struct gpu_uuid *uuid)
{
    uint64_t words[2];
    memcpy(words, uuid->bytes, sizeof words);
    return (hash_u64(words[0]) + (3 * hash_u64(~words[1]))) | 1;
}

int ledger_add_gpu(struct ledger *ledger, const struct gpu_uuid *uuid, uint64_t card_bytes,
                   bool exact)
{
    uint64_t words[2];
    memcpy(words, uuid->bytes, sizeof words);
    uint64_t key = key_of(uuid);

    for (int i = 0; i < LEDGER_MOST_GPUS; i++) {
        struct record_gpu *gpu = &ledger->record->gpus[i];
        uint64_t seen = 0;
        if (!atomic_compare_exchange_strong(&gpu->key, &seen, key) && seen != key)
            continue;
        /* Everyone who finds the key writes the same values, in case the first of them died. */
        atomic_store(&gpu->uuid[0], words[0]);
        atomic_store(&gpu->uuid[1], words[1]);
        uint64_t unknown = 0;
        if (exact)
            atomic_store(&gpu->card_bytes, card_bytes);
        else
            atomic_compare_exchange_strong(&gpu->card_bytes, &unknown, card_bytes);
        atomic_store(&gpu->ready, 1);
        return i;
    }
    return -1;
}

void ledger_mark_instance(struct ledger *ledger, int gpu)
{
    atomic_store(&ledger->record->gpus[gpu].is_instance, 1);
}

struct card_limits ledger_limit_gpu(struct ledger *ledger, int gpu, struct card_limits limits)
{
    struct record_gpu *entry = &ledger->record->gpus[gpu];
    uint64_t unset = 0;
    uint64_t word = min_u64(limits.memory_bytes, CARD_LIMITS_MOST_BYTES) |
                    ((uint64_t)limits.compute_ppm << CARD_LIMITS_MEMORY_BITS);
    atomic_compare_exchange_strong(&entry->card_limits, &unset, word);
    return record_card_limits(entry);
}

struct card_limits ledger_gpu_limits(const struct ledger *ledger, const struct gpu_uuid *uuid)
{
    uint64_t key = key_of(uuid);
    for (size_t i = 0; i < LEDGER_MOST_GPUS; i++) {
        if (atomic_load(&ledger->record->gpus[i].key) == key)
            return record_card_limits(&ledger->record->gpus[i]);
    }
    return (struct card_limits){0};
}
