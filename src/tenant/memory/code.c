#include "tenant/memory/code.h"

#include "tenant/capture.h"
#include "tenant/memory/limits.h"
#include "tenant/memory/variables.h"
#include "tenant/partition/green.h"

enum {
    LEAST_BITS = 10,
    MOST_BITS = 18
};

atomic_uint code_epoch = 1;

/* The keys that code_remember was given, by linear probing. The table of 2^n places begins at place
 * 2^n, so it grows without moving what a reader looks at, and only the part in use is resident.
 * These three change under session.lock. */
static _Atomic uint64_t code_keys[2 << MOST_BITS];
static atomic_uint code_bits = LEAST_BITS;
static size_t key_count;

/* Where the key is, or the empty place where it would go. A table is never more than half full. */
static _Atomic uint64_t *code_place(uint64_t key, unsigned bits)
{
    size_t places = (size_t)1 << bits;
    for (size_t at = key >> (64 - bits);; at = (at + 1) & (places - 1)) {
        uint64_t held = atomic_load_explicit(&code_keys[places + at], memory_order_relaxed);
        if (held == key || held == 0)
            return &code_keys[places + at];
    }
}

/* True is certain, and false only means that code_is_remembered must be asked. */
static bool code_is_recent(uint64_t key)
{
    unsigned bits = atomic_load_explicit(&code_bits, memory_order_relaxed);
    return atomic_load_explicit(code_place(key, bits), memory_order_relaxed) == key;
}

bool code_is_remembered(uint64_t key)
{
    if (code_is_recent(key))
        return true;
    book_lock();
    bool found = code_is_recent(key);
    book_unlock();
    return found;
}

/* The smaller tables too, which are used again from here on. */
static void clear(void)
{
    size_t end = key_count ? (size_t)2 << atomic_load(&code_bits) : 0;
    for (size_t at = (size_t)1 << LEAST_BITS; at < end; at++)
        atomic_store_explicit(&code_keys[at], 0, memory_order_relaxed);
    atomic_store(&code_bits, LEAST_BITS);
    key_count = 0;
}

static void make_room(void)
{
    unsigned bits = atomic_load(&code_bits);
    size_t places = (size_t)1 << bits;
    if (2 * key_count < places)
        return;
    if (bits == MOST_BITS) {
        clear();
        return;
    }
    for (size_t at = places; at < 2 * places; at++) {
        uint64_t key = atomic_load_explicit(&code_keys[at], memory_order_relaxed);
        if (key)
            atomic_store_explicit(code_place(key, bits + 1), key, memory_order_relaxed);
    }
    atomic_store(&code_bits, bits + 1);
}

void code_remember(uint64_t key, unsigned epoch)
{
    book_lock();
    if (epoch == atomic_load(&code_epoch) && !code_is_recent(key)) {
        make_room();
        atomic_store_explicit(code_place(key, atomic_load(&code_bits)), key, memory_order_relaxed);
        key_count++;
    }
    book_unlock();
}

void code_forget(void)
{
    book_lock();
    clear();
    atomic_store(&code_epoch, (atomic_load(&code_epoch) + 2) | 1);
    book_unlock();
}

/* The context is current. A kernel's handle is an error here. */
static bool is_loaded(CUfunction function)
{
    CUfunctionLoadingState state = CU_FUNCTION_LOADING_STATE_UNLOADED;
    return driver.cuFuncIsLoaded && driver.cuFuncIsLoaded(&state, function) == CUDA_SUCCESS &&
           state == CU_FUNCTION_LOADING_STATE_LOADED;
}

/* The context is current. Asking loads the code. A bad handle is left for the launch to report. */
static uint64_t ask_stack_bytes(CUfunction function)
{
    const CUfunction_attribute local = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    int bytes = 0;
    if (driver.cuFuncGetAttribute(&bytes, local, function) != CUDA_SUCCESS &&
        driver.cuKernelGetFunction &&
        driver.cuKernelGetFunction(&function, (CUkernel)function) == CUDA_SUCCESS)
        driver.cuFuncGetAttribute(&bytes, local, function);
    return (uint64_t)max_i64(bytes, 0);
}

/* Loads the kernel now, so that a launch is never what takes memory of unknown size. */
static CUresult load(struct place place, CUfunction function, uint64_t *stack_bytes)
{
    struct visit visit;
    if (!visit_begin(&visit, place.context))
        return CUDA_SUCCESS;
    struct measure measure = {0};
    CUresult result = CUDA_SUCCESS;
    CUlibrary library = NULL;
    if (!is_loaded(function)) {
        library = variables_library_of((CUkernel)function);
        result = measure_begin(&measure, place,
                               variables_forecast(variables_due_bytes(library, place.context)));
    }
    if (result == CUDA_SUCCESS) {
        *stack_bytes = ask_stack_bytes(function);
        variables_note_taken(library, place.context);
        if (!measure_end(&measure, true))
            result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    visit_end(&visit);
    return result;
}

CUresult code_begin_launch(struct debut *debut, CUcontext context, CUfunction function)
{
    uint64_t key = code_key(context, function);
    unsigned epoch = atomic_load(&code_epoch);
    debut->key = 0;
    if (!function || code_is_remembered(key))
        return CUDA_SUCCESS;

    struct place place;
    uint64_t stack_bytes = 0;
    CUresult result = place_of(context, &place);
    if (place.device)
        result = load(place, function, &stack_bytes);
    if (result == CUDA_SUCCESS)
        result = measure_begin(&debut->measure, place, limits_forecast_launch(place, stack_bytes));
    if (result == CUDA_SUCCESS) {
        debut->key = key;
        debut->epoch = epoch;
    }
    return result;
}

void code_end_launch(struct debut *debut, bool launched)
{
    measure_end(&debut->measure, launched);
    if (launched)
        code_remember(debut->key, debut->epoch);
}

CUresult code_preload(CUcontext context, CUfunction function)
{
    struct place place = {.context = context};
    unsigned epoch = atomic_load(&code_epoch);
    if (!context)
        driver.cuCtxGetCurrent(&place.context);
    if (!function || !place.context)
        return CUDA_SUCCESS;
    uint64_t launched_key = code_key(place.context, function);
    uint64_t loaded_key = hash_u64(launched_key) | 1;
    if (code_is_remembered(launched_key) || code_is_remembered(loaded_key))
        return CUDA_SUCCESS;

    uint64_t stack_bytes = 0;
    CUresult result = place_of(place.context, &place);
    if (place.device)
        result = load(place, function, &stack_bytes);
    if (result == CUDA_SUCCESS)
        code_remember(loaded_key, epoch);
    return result;
}

CUresult code_preload_on(CUdevice ordinal, CUkernel kernel)
{
    CUdevice current = 0;
    bool is_current = driver.cuCtxGetDevice(&current) == CUDA_SUCCESS && current == ordinal;
    return is_current ? code_preload(NULL, (CUfunction)kernel) : CUDA_SUCCESS;
}

CUresult code_preload_node_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    return code_preload(NULL, params ? params->func : NULL);
}

/* The driver ignores the last two fields when there is a function, so they may hold anything. */
CUresult code_preload_node_v2(const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    if (params && !params->func)
        return code_preload(params->ctx, (CUfunction)params->kern);
    return code_preload(NULL, params ? params->func : NULL);
}

CUresult code_preload_node(const CUgraphNodeParams *params)
{
    bool is_kernel = params && params->type == CU_GRAPH_NODE_TYPE_KERNEL;
    return code_preload_node_v2(is_kernel ? &params->kernel : NULL);
}

CUresult code_capture_launch(CUstream stream, CUfunction function)
{
    CUcontext context = NULL;
    bool placed =
        function && green_stream_context(driver.cuStreamGetCtx, stream, &context) == CUDA_SUCCESS;
    return placed ? code_preload(context, function) : CUDA_SUCCESS;
}
