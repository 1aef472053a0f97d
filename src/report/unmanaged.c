#include "report/unmanaged.h"

#include "base/namespace.h"
#include "report/proc.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Less than any context takes, and more than an idle card shows. */
#define IDLE_MOST_BYTES (UINT64_C(64) << 20)

/* The kernel keeps 15 bytes of a name. The control daemon shares them, and uses no GPU. */
#define MPS_SERVER_COMMAND "nvidia-cuda-mps"

#define NO_LIST "NVML lists no processes"
#define FOREIGN_PIDS "NVML's PIDs are another namespace's"
#define UNREADABLE_TENANT "a tenant's record cannot be read"
#define NOT_TOLD_APART "a PID may or may not be a tenant's"

struct search {
    const struct snapshot *snapshots[2];
    const struct gpu_row *gpu;
    const struct process_list *listed;
    struct proc_facts *facts; /* of each listed process */
};

/* In a container, one of the host's numbers may happen to name some other process. */
static bool pids_are_ours(const struct search *search)
{
    bool host = namespace_of_pids() == NAMESPACE_HOSTS;
    bool confirmed = host || search->listed->count == 0;
    for (size_t i = 0; i < search->listed->count; i++) {
        if (search->facts[i].state == PROC_ABSENT)
            return false;
        if (host)
            continue;
        enum proc_answer maps = proc_maps_driver(search->listed->entries[i].pid);
        if (maps == PROC_NO)
            return false;
        confirmed |= maps == PROC_YES;
    }
    return confirmed;
}

static bool is_located_member(const struct search *search, int32_t pid)
{
    for (size_t s = 0; s < COUNT_OF(search->snapshots); s++) {
        for (size_t i = 0; i < search->snapshots[s]->tenant_count; i++) {
            const struct tenant_row *row = &search->snapshots[s]->tenants[i];
            for (size_t p = 0; p < row->pid_count; p++) {
                if (row->members[p].located && row->members[p].pid == pid)
                    return true;
            }
        }
    }
    return false;
}

/* The number that a tenant's row would have for a listed process, or the best guess at it. */
static int32_t own_pid(const struct search *search, size_t index)
{
    int32_t pid = search->facts[index].own_pid;
    return pid ? pid : (int32_t)search->listed->entries[index].pid;
}

static size_t count_listed(const struct search *search, int32_t pid)
{
    size_t count = 0;
    for (size_t i = 0; i < search->listed->count; i++)
        count += own_pid(search, i) == pid;
    return count;
}

static bool may_be_on(const struct tenant_row *row, const struct gpu_row *gpu)
{
    return !row->gpu_uuid.text[0] || strcasecmp(row->gpu_uuid.text, gpu->uuid.text) == 0;
}

/* The tenants' processes that their rows give this number: those that may be on the GPU, or
 * all. One in a nested tenant is also in the outermost, and counts there. */
static size_t count_members(const struct search *search, int32_t pid, bool on_gpu)
{
    size_t most = 0;
    for (size_t s = 0; s < COUNT_OF(search->snapshots); s++) {
        size_t count = 0;
        for (size_t i = 0; i < search->snapshots[s]->tenant_count; i++) {
            const struct tenant_row *row = &search->snapshots[s]->tenants[i];
            if (on_gpu && (row->parent.text[0] || !may_be_on(row, search->gpu)))
                continue;
            for (size_t p = 0; p < row->pid_count; p++)
                count += row->members[p].pid == pid;
        }
        most = max_u64(most, count);
    }
    return most;
}

static bool all_members_are_listed(const struct search *search)
{
    const struct snapshot *snapshot = search->snapshots[0];
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        for (size_t p = 0; may_be_on(row, search->gpu) && p < row->pid_count; p++) {
            if (count_listed(search, row->members[p].pid) <
                count_members(search, row->members[p].pid, true))
                return false;
        }
    }
    return true;
}

static struct process_row describe(const struct card_process *process,
                                   const struct proc_facts *facts)
{
    bool seen = facts->state == PROC_ALIVE;
    return (struct process_row){
        .pid = process->pid,
        .uid = known_if(seen, facts->uid),
        .user = seen ? label_of_user_name(facts->uid) : (struct label){""},
        .command = facts->command,
        .used_bytes = known_if(process->used_bytes != NVML_UNKNOWN_BYTES, process->used_bytes),
    };
}

/* What NVML lists for MPS clients, and what this user's tenants hold that it does not list. */
static uint64_t clients_bytes(const struct search *search, uint64_t uid)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < search->listed->count; i++) {
        const struct card_process *process = &search->listed->entries[i];
        if (process->is_mps_client && process->used_bytes != NVML_UNKNOWN_BYTES)
            bytes += process->used_bytes;
    }
    const struct snapshot *snapshot = search->snapshots[0];
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        bool counts = row->uid == uid && !row->parent.text[0] && may_be_on(row, search->gpu);
        for (size_t p = 0; counts && p < row->pid_count; p++)
            counts = count_listed(search, row->members[p].pid) == 0;
        bytes += counts ? row->used_bytes.value : 0;
    }
    return bytes;
}

/* Some drivers put the clients' memory down to the server, whose own is a fraction of any one
 * client's. If nothing is left of it, the accounts are too rough to tell. */
static void describe_mps_server(const struct search *search, struct process_row *row)
{
    row->command = (struct label){MPS_SERVER_COMMAND "-server"};
    row->is_mps_server = true;
    uint64_t bytes = clients_bytes(search, row->uid.value);
    if (row->used_bytes.value > bytes / 2)
        row->used_bytes = unless_zero(excess_u64(row->used_bytes.value, bytes));
}

static int compare_pids(const void *first, const void *second)
{
    const struct process_row *a = first;
    const struct process_row *b = second;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

/* Returns why they are unknown, or NULL. A process that is ending has left its record, and stays in
 * NVML's list until its memory is freed. */
static const char *pick(const struct search *search, struct process_row *rows, size_t *count)
{
    if (!pids_are_ours(search))
        return FOREIGN_PIDS;
    for (size_t i = 0; i < search->listed->count; i++) {
        int32_t pid = own_pid(search, i);
        if (search->facts[i].state == PROC_ENDING)
            continue;
        if (count_members(search, pid, false) > 0) {
            /* Processes in different containers can have the same number. */
            if (count_listed(search, pid) > count_members(search, pid, true))
                return NOT_TOLD_APART;
            continue;
        }
        if (search->snapshots[0]->lacks_a_tenant)
            return UNREADABLE_TENANT;
        if (!search->facts[i].own_pid && !all_members_are_listed(search))
            return NOT_TOLD_APART;
        struct process_row *row = &rows[(*count)++];
        *row = describe(&search->listed->entries[i], &search->facts[i]);
        if (strcmp(row->command.text, MPS_SERVER_COMMAND) == 0)
            describe_mps_server(search, row);
    }
    qsort(rows, *count, sizeof *rows, compare_pids);
    return NULL;
}

void unmanaged_find(struct snapshot *snapshot, const struct snapshot *before, struct gpu_row *gpu,
                    const struct process_list *listed)
{
    gpu->why_unmanaged_unknown = NO_LIST;
    if (!listed->known || (listed->count == 0 && gpu->used_bytes.value > IDLE_MOST_BYTES))
        return;
    struct proc_facts *facts = calloc(listed->count + 1, sizeof *facts);
    gpu->unmanaged = calloc(listed->count + 1, sizeof *gpu->unmanaged);
    snapshot->out_of_memory |= !facts || !gpu->unmanaged;
    if (facts && gpu->unmanaged) {
        size_t count = 0;
        struct search search = {{snapshot, before}, gpu, listed, facts};
        for (size_t i = 0; i < listed->count; i++) {
            facts[i] = proc_facts_of(listed->entries[i].pid);
            if (is_located_member(&search, (int32_t)listed->entries[i].pid))
                facts[i].own_pid = (int32_t)listed->entries[i].pid;
        }
        gpu->why_unmanaged_unknown = pick(&search, gpu->unmanaged, &count);
        gpu->unmanaged_count = gpu->why_unmanaged_unknown ? 0 : count;
    }
    free(facts);
}
