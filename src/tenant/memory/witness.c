#include "tenant/memory/witness.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/map.h"
#include "base/namespace.h"
#include "base/thread.h"
#include "tenant/capture.h"
#include "tenant/memory/tally.h"
#include "tenant/mps.h"

#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_NS (300 * MILLISECOND_NS)

enum {
    PROBE_TRIES = 4
};

typedef struct gauge_list *(*list_reader)(struct gauge *gauge);

static struct witness {
    struct gauge *_Atomic kept;
    atomic_uint pid;         /* as NVML knows us; 0 when it does not */
    atomic_bool is_client;   /* of an MPS server, and so in a list of their own */
    atomic_bool is_late;     /* an opening outlasted our patience, and keeps what it gets */
    atomic_bool was_missing; /* we were looked for, and not found */
} witnesses[MOST_DEVICES];

static void *open_gauge(void *device)
{
    return gauge_open(((const struct device *)device)->uuid.bytes);
}

static void *close_gauge(void *gauge)
{
    gauge_close(gauge);
    return NULL;
}

static bool try_to_keep(const struct device *device, struct gauge *gauge)
{
    struct gauge *none = NULL;
    return atomic_compare_exchange_strong(&witnesses[device->ordinal].kept, &none, gauge);
}

bool witness_is_expected(const struct device *device)
{
    return namespace_of_pids() == NAMESPACE_HOSTS &&
           !atomic_load(&witnesses[device->ordinal].was_missing);
}

/* It is too late to probe. */
static void keep_late(void *input, void *gauge)
{
    const struct device *device = input;
    unsigned unknown = 0;
    if (!try_to_keep(device, gauge))
        gauge_close(gauge);
    if (gauge && witness_is_expected(device))
        atomic_compare_exchange_strong(&witnesses[device->ordinal].pid, &unknown,
                                       (unsigned)getpid());
    book_lock();
    tally_of(device)->in_doubt = true;
    book_unlock();
}

struct trip *witness_send_for(struct device *device)
{
    const struct witness *witness = &witnesses[device->ordinal];
    bool needed = !atomic_load(&witness->kept) && !atomic_load(&witness->is_late);
    return needed ? thread_begin_errand((struct errand){open_gauge, device, keep_late}) : NULL;
}

struct gauge *witness_borrow(const struct device *device, struct trip *trip)
{
    struct witness *witness = &witnesses[device->ordinal];
    void *gauge = NULL;
    if (thread_end_errand(trip, PATIENCE_NS, &gauge) == ERRAND_LATE)
        atomic_store(&witness->is_late, true);
    return gauge ? gauge : atomic_load(&witness->kept);
}

void witness_give_back(const struct device *device, struct gauge *gauge)
{
    void *nothing = NULL;
    if (gauge && gauge != atomic_load(&witnesses[device->ordinal].kept) &&
        thread_run_errand((struct errand){close_gauge, gauge, NULL}, PATIENCE_NS, &nothing) ==
            ERRAND_NOT_STARTED)
        try_to_keep(device, gauge);
}

bool witness_is_known(const struct device *device)
{
    return atomic_load(&witnesses[device->ordinal].pid) != 0;
}

bool witness_is_at_hand(const struct device *device)
{
    return witness_is_known(device) && atomic_load(&witnesses[device->ordinal].kept);
}

static struct gauge *keep(struct device *device)
{
    struct gauge *gauge = witness_borrow(device, witness_send_for(device));
    if (!try_to_keep(device, gauge))
        witness_give_back(device, gauge);
    return atomic_load(&witnesses[device->ordinal].kept);
}

/* Under MPS the usual list has the server, whose entry is no account of any one client. */
static struct gauge_list *own_list(const struct device *device, struct gauge *gauge)
{
    return atomic_load(&witnesses[device->ordinal].is_client) ? gauge_mps_clients(gauge)
                                                              : gauge_processes(gauge);
}

bool witness_read(struct device *device, struct gauge *gauge, uint64_t *used_bytes)
{
    unsigned pid = atomic_load(&witnesses[device->ordinal].pid);
    struct gauge_list *list = pid ? own_list(device, gauge ? gauge : keep(device)) : NULL;
    bool found = gauge_list_find(list, pid, used_bytes);
    free(list);
    return found;
}

/* Keeps the candidates whose figure differs from their entry's by this much, and updates them. */
static void sift(struct gauge_list *candidates, list_reader read, struct gauge *gauge,
                 int64_t change_bytes)
{
    struct gauge_list *now = read(gauge);
    unsigned count = 0;
    for (unsigned i = 0; i < candidates->count; i++) {
        nvmlProcessInfo_t item = candidates->items[i];
        uint64_t bytes = 0;
        if (gauge_list_find(now, item.pid, &bytes) &&
            (int64_t)(bytes - item.usedGpuMemory) == change_bytes) {
            item.usedGpuMemory = bytes;
            candidates->items[count++] = item;
        }
    }
    candidates->count = count;
    free(now);
}

/* In a container NVML may show the host's PIDs. Ours is the entry that follows our allocations, in
 * sizes and at moments that a sibling which does the same will not keep matching. */
static void probe(struct gauge_list *candidates, list_reader read, struct gauge *gauge)
{
    CUstreamCaptureMode mode = capture_relax();
    int rounds = 0;
    for (int tries = 0; tries < PROBE_TRIES && candidates->count > (rounds > 0); tries++) {
        uint64_t bytes = BLOCK_BYTES * (1 + (hash_u64((uint64_t)clock_now_ns()) % 4));
        CUdeviceptr address = 0;
        if (driver.cuMemAlloc_v2(&address, bytes) != CUDA_SUCCESS)
            continue;
        sift(candidates, read, gauge, (int64_t)bytes);
        if (driver.cuMemFree_v2(address) == CUDA_SUCCESS)
            sift(candidates, read, gauge, -(int64_t)bytes);
        rounds++;
    }
    if (rounds == 0)
        candidates->count = 0;
    capture_restore(mode);
}

static void keep_newcomers(struct gauge_list *list, const struct gauge_list *before)
{
    unsigned count = 0;
    for (unsigned i = 0; i < list->count; i++) {
        unsigned at = 0;
        while (at < before->count && before->items[at].pid != list->items[i].pid)
            at++;
        if (at == before->count)
            list->items[count++] = list->items[i];
    }
    list->count = count;
}

/* Our PID in that list, or 0. */
static unsigned find_in(list_reader read, struct gauge *gauge, const struct gauge_list *before,
                        bool expected)
{
    struct gauge_list *list = read(gauge);
    if (!list)
        return 0;
    if (before)
        keep_newcomers(list, before);
    unsigned pid = (unsigned)getpid();
    uint64_t bytes = 0;
    if (!((list->count == 1 || expected) && gauge_list_find(list, pid, &bytes))) {
        probe(list, read, gauge);
        pid = list->count == 1 ? list->items[0].pid : 0;
    }
    free(list);
    return pid;
}

/* The clients come first where we may be one, since their server's entry can follow a probe too. */
void witness_identify(const struct device *device, struct gauge *gauge,
                      const struct gauge_list *before)
{
    struct witness *witness = &witnesses[device->ordinal];
    enum mps_role role = mps_role_on(device->ordinal);
    if (role == MPS_CLIENT)
        atomic_store(&witness->is_client, true);
    if (!gauge || witness_is_known(device))
        return;
    bool expected = witness_is_expected(device);
    atomic_store(&witness->was_missing, true);

    unsigned pid = role == MPS_NO_CLIENT ? 0 : find_in(gauge_mps_clients, gauge, before, expected);
    if (pid)
        atomic_store(&witness->is_client, true);
    else if (role != MPS_CLIENT)
        pid = find_in(gauge_processes, gauge, before, expected);
    if (pid)
        atomic_store(&witness->pid, pid);
    atomic_store(&witness->was_missing, !witness_is_known(device));
    log_line(LOG_DEBUG, "NVML knows this process on GPU %d as %u", device->ordinal,
             atomic_load(&witness->pid));
}

/* One process that is no client is our server. */
bool witness_sees_beyond_mps(struct device *device)
{
    struct gauge *gauge = keep(device);
    struct gauge_list *processes = gauge_processes(gauge);
    struct gauge_list *clients = gauge_mps_clients(gauge);
    if (processes && clients)
        keep_newcomers(processes, clients);
    bool sees = processes && processes->count > 1;
    free(processes);
    free(clients);
    return sees;
}
