/* Makes random calls that take and free GPU memory, from several threads, on the simulator. It
 * knows nothing of Tranche's accounts: test_memory_model.py compares those with what it reports. */
#ifndef TRANCHE_TESTS_MEMORY_MODEL_H
#define TRANCHE_TESTS_MEMORY_MODEL_H

#include "base/units.h"
#include "cuda/exports.h"
#include "cuda/types.h"

#include <pthread.h>
#include <stdbool.h>

#define DECLARE(symbol, base, since, stream0, needs, params, result) CUresult symbol params;
EXPORTS(DECLARE)
#undef DECLARE

#define BLOCK_BYTES (2 * MIB_BYTES)

enum {
    MOST_WORKERS = 4,
    MOST_CARDS = 2,
    STREAMS_EACH = 2,
    DEEP_KERNELS = 3
};

/* A place for a context. Each card has two, and the first is for its primary one. */
struct site {
    /* Written only to make or end the context, so other contexts are in use meanwhile. */
    pthread_rwlock_t life;
    CUdevice device;
    bool primary;
    CUcontext context;
    CUfunction work, heap_user, deep[DEEP_KERNELS];
    CUstream streams[MOST_WORKERS][STREAMS_EACH];

    pthread_mutex_t capture_lock; /* a context cannot be synchronised during a capture */
    pthread_mutex_t heap_lock;    /* for the next two */
    uint64_t untaken_heap_bytes;
    bool heap_taken;
};

struct worker {
    int number;
    uint64_t random;
    struct site *site; /* its context is current */
};

enum kind {
    PLAIN,
    MANAGED,
    ARRAY,
    MIPMAP,
    MODULE,
    STREAM,
    GRAPH,
    /* The rest outlive their context. */
    POOLED,
    POOL,
    PHYSICAL,
    MAPPING,
    DESCRIPTOR,
    GRAPH_ALLOCATION,
    LIBRARY,
    KIND_COUNT
};

struct item {
    enum kind kind;
    struct site *site; /* that made it */
    void *handle;
    uint64_t number; /* an address, a physical handle or a descriptor */
    uint64_t bytes;
    bool allocated; /* a graph has run, and left an allocation at `number` */
};

/* Says whether it did what it is named for. */
typedef bool step_fn(struct worker *worker);

/* chance.c */
uint64_t below(struct worker *worker, uint64_t bound);
uint64_t some_bytes(struct worker *worker);
CUstream some_stream(struct worker *worker);
CUstream own_stream(struct worker *worker);

/* verdict.c. A wrong answer ends the program, and names the call. */
_Noreturn void give_up(const char *call, CUresult result);
bool was_injected(const char *call, CUresult result);
bool was_granted(const char *call, CUresult result);
bool was_refused(void); /* in this thread, since it last asked */
uint64_t refusal_count(void);
#define GRANTED(call) was_granted(#call, (call))
#define MUST(call) while (was_injected(#call, (call)))

/* stock.c. An item that is taken out belongs to one thread until it is put back. */
void stock_put(struct item item);
bool stock_take(struct worker *worker, enum kind kind, struct item *item);
void stock_end_context(const struct site *site);
bool stock_is_full(void);
uint64_t stock_managed_bytes(const struct site *site);
uint64_t stock_pooled_bytes(CUdevice device);

/* sites.c */
extern struct site sites[2 * MOST_CARDS];
extern int site_count;
void sites_start(void);
void site_open(struct site *site);
void site_close(struct site *site, bool reset);
bool site_enter(struct worker *worker, struct site *site);
void site_leave(struct worker *worker);
step_fn renew_context, make_stream, replace_stream, keep_busy, synchronize, ask_for_figures;

/* allocations.c */
step_fn take_plain, take_small, take_pitched, take_managed, take_array, take_mipmap;
step_fn take_async, make_pool, take_from_pool, tune_pool;
void free_address(struct worker *worker, CUdeviceptr address);

/* virtual.c */
step_fn create_physical, map_physical, retain_physical, export_physical, import_physical;

/* graphs.c */
step_fn build_graph, capture_graph, run_graph, trim_graphs;

/* code.c */
bool code_load_kernels(struct site *site);
CUresult code_launch(CUfunction function, CUstream stream, uint32_t parameter);
step_fn load_module, load_library, run_library, set_stack, launch_deep, set_heap, launch_heap_user;

/* release.c */
step_fn release_one;
void release_all(struct worker *worker);

/* bad.c */
step_fn call_badly;
void free_twice(struct worker *worker);

#endif
