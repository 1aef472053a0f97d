/* Usage: model SEED
 *
 * Reads commands, and answers each with a line of JSON. It is quiet between them.
 *
 *   open                      Makes the primary contexts that are missing, if they fit
 *   run THREADS STEPS GROUPS  Each thread takes random steps. GROUPS is a string of their letters
 *   look                      The simulator's figures for each card, and what CUDA shows
 *   clear                     Frees everything, and ends the contexts
 *   tally                     How often each step was done */
#include "model.h"

#include "base/map.h"
#include "extension.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Groups: a allocations, p pools, v virtual memory, r arrays, g graphs, c code and streams, l
 * stacks, h heaps, x contexts, b bad calls. */
#define STEP(run, group, weight)    \
    {                               \
        run, #run, group, weight, 0 \
    }
static struct step {
    step_fn *run;
    const char *name;
    char group; /* 0: always */
    unsigned weight;
    atomic_uint done;
} steps[] = {
    STEP(release_one, 0, 12),      STEP(keep_busy, 0, 8),          STEP(synchronize, 0, 4),
    STEP(ask_for_figures, 0, 2),   STEP(take_plain, 'a', 6),       STEP(take_small, 'a', 4),
    STEP(take_pitched, 'a', 2),    STEP(take_managed, 'a', 2),     STEP(take_array, 'r', 2),
    STEP(take_mipmap, 'r', 2),     STEP(take_async, 'p', 10),      STEP(make_pool, 'p', 2),
    STEP(take_from_pool, 'p', 6),  STEP(tune_pool, 'p', 3),        STEP(create_physical, 'v', 3),
    STEP(map_physical, 'v', 3),    STEP(retain_physical, 'v', 2),  STEP(export_physical, 'v', 2),
    STEP(import_physical, 'v', 2), STEP(build_graph, 'g', 2),      STEP(capture_graph, 'g', 2),
    STEP(run_graph, 'g', 6),       STEP(trim_graphs, 'g', 2),      STEP(load_module, 'c', 2),
    STEP(load_library, 'c', 2),    STEP(run_library, 'c', 3),      STEP(make_stream, 'c', 2),
    STEP(replace_stream, 'c', 2),  STEP(set_stack, 'l', 2),        STEP(launch_deep, 'l', 2),
    STEP(set_heap, 'h', 2),        STEP(launch_heap_user, 'h', 1), STEP(renew_context, 'x', 1),
    STEP(call_badly, 'b', 4),
};

/* The last is the main thread's, which borrows the first one's streams. */
static struct worker workers[MOST_WORKERS + 1];
static struct worker *const foreman = &workers[MOST_WORKERS];
static const char *groups;
static long step_count;
static pthread_rwlock_t stack_lock = PTHREAD_RWLOCK_INITIALIZER;

static struct step *choose(struct worker *worker)
{
    if (stock_is_full())
        return &steps[0];
    for (;;) {
        struct step *step = &steps[below(worker, COUNT_OF(steps))];
        if (strchr(groups, step->group) && below(worker, steps[0].weight) < step->weight)
            return step;
    }
}

static bool enter_any(struct worker *worker)
{
    int first = (int)below(worker, (uint64_t)site_count);
    for (int i = 0; i < site_count; i++) {
        if (site_enter(worker, &sites[(first + i) % site_count]))
            return true;
    }
    return false;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (long i = 0; i < step_count; i++) {
        struct step *step = choose(worker);
        /* A launch that races with the lowering of a stack regrows it before it can be refused. */
        if (step->run == set_stack)
            pthread_rwlock_wrlock(&stack_lock);
        else
            pthread_rwlock_rdlock(&stack_lock);
        if (step->run == renew_context) {
            step->done += step->run(worker);
        } else if (enter_any(worker)) {
            step->done += step->run(worker);
            /* So the tenant stays close to its quota, and can still do things. */
            if (was_refused())
                release_one(worker);
            site_leave(worker);
        }
        pthread_rwlock_unlock(&stack_lock);
    }
    return NULL;
}

static void in_each_context(void (*run)(struct worker *))
{
    for (int i = 0; i < site_count; i++) {
        if (site_enter(foreman, &sites[i])) {
            run(foreman);
            site_leave(foreman);
        }
    }
}

static void finish_work(struct worker *worker)
{
    (void)worker;
    MUST(cuCtxSynchronize());
}

static void open_primaries(void)
{
    for (int i = 0; i < site_count; i += 2)
        site_open(&sites[i]);
}

static void run(char *operands)
{
    pthread_t threads[MOST_WORKERS];
    long count = strtol(operands, &operands, 10);
    step_count = strtol(operands, &operands, 10);
    groups = operands;
    for (long i = 0; i < count; i++) {
        if (i == MOST_WORKERS || pthread_create(&threads[i], NULL, work, &workers[i]) != 0)
            give_up("pthread_create", CUDA_ERROR_OPERATING_SYSTEM);
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    if (strchr(groups, 'b'))
        in_each_context(free_twice);
    in_each_context(finish_work);
}

static void clear(void)
{
    in_each_context(release_all);
    in_each_context(finish_work);
    /* What outlives a context needs one to be freed in. */
    for (int i = 1; i < site_count; i += 2)
        site_close(&sites[i], false);
    open_primaries();
    in_each_context(release_all);
    in_each_context(finish_work);
    for (int i = 0; i < site_count; i += 2) {
        CUmemoryPool pool = NULL;
        MUST(cuDeviceGetDefaultMemPool(&pool, sites[i].device));
        MUST(cuMemPoolTrimTo(pool, 0));
        MUST(cuDeviceGraphMemTrim(sites[i].device));
        site_close(&sites[i], false);
    }
}

static void look_at(CUdevice device)
{
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    uint64_t on_top_bytes = 0;
    uint64_t graph_bytes = 0;
    int contexts = 0;
    for (struct site *site = sites; site < sites + site_count; site++) {
        if (site->device != device || !site_enter(foreman, site))
            continue;
        MUST(cuMemGetInfo_v2(&free_bytes, &total_bytes));
        on_top_bytes += stock_managed_bytes(site) + site->untaken_heap_bytes;
        contexts++;
        site_leave(foreman);
    }
    MUST(
        cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &graph_bytes));
    printf("%s{\"held\": %" PRIu64 ", \"peak\": %" PRIu64 ", \"on_top\": %" PRIu64
           ", \"graphs\": %" PRIu64 ", \"pooled\": %" PRIu64
           ", \"contexts\": %d, \"free\": %zu, \"total\": %zu}",
           device ? ", " : "", simHeldBytes(device), simPeakBytes(device), on_top_bytes,
           graph_bytes, stock_pooled_bytes(device), contexts, free_bytes, total_bytes);
}

static void tally(void)
{
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (groups && strchr(groups, steps[i].group))
            printf("{\"%s\": %u}, ", steps[i].name, steps[i].done);
    }
    printf("{\"refusals\": %" PRIu64 ", \"misuses\": %" PRIu64 "}", refusal_count(),
           simMisuseCount());
}

int main(int count, char **arguments)
{
    static char run_line[64];
    uint64_t seed = count > 1 ? strtoull(arguments[1], NULL, 10) : 0;
    for (int i = 0; i <= MOST_WORKERS; i++)
        workers[i] =
            (struct worker){i % MOST_WORKERS, hash_u64(hash_u64(seed) + (uint64_t)i), NULL};
    sites_start();
    for (char line[sizeof run_line]; fgets(line, sizeof line, stdin);) {
        printf("[");
        if (strcmp(line, "open\n") == 0) {
            open_primaries();
        } else if (strncmp(line, "run ", 4) == 0) {
            run((char *)memcpy(run_line, line, sizeof line) + 4);
        } else if (strcmp(line, "look\n") == 0) {
            for (CUdevice device = 0; device < site_count / 2; device++)
                look_at(device);
        } else if (strcmp(line, "clear\n") == 0) {
            clear();
        } else if (strcmp(line, "tally\n") == 0) {
            tally();
        } else {
            give_up(line, CUDA_ERROR_INVALID_VALUE);
        }
        puts("]");
        fflush(stdout);
    }
    return 0;
}
