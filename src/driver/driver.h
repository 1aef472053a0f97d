/* Typed pointers to the real CUDA driver, and what is known about each hooked symbol. */
#ifndef TRANCHE_DRIVER_DRIVER_H
#define TRANCHE_DRIVER_DRIVER_H

#include "driver/cuda_memory_types.h"
#include "driver/hooks.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#define DRIVER_SONAME "libcuda.so.1"

/* A type for each function: cuInit_fn and so on. */
#define DRIVER_HOOK_TYPE(kind, symbol, base, since, stream0, params, ...) \
    typedef CUresult(*symbol##_fn) params;
#define DRIVER_CALL_TYPE(need, symbol, params) typedef CUresult(*symbol##_fn) params;
HOOKS(DRIVER_HOOK_TYPE)
CALLS(DRIVER_CALL_TYPE)

#define DRIVER_HOOK_FIELD(kind, symbol, ...) symbol##_fn symbol;
#define DRIVER_CALL_FIELD(need, symbol, params) symbol##_fn symbol;
struct driver {
    HOOKS(DRIVER_HOOK_FIELD)
    CALLS(DRIVER_CALL_FIELD)
};

/* Valid once driver_is_bound(), and constant from then on. What the driver lacks is NULL. */
extern struct driver driver;
extern atomic_bool driver_bound;

static inline bool driver_is_bound(void)
{
    return atomic_load_explicit(&driver_bound, memory_order_acquire);
}

/* Fills `driver` from a handle on the driver that is never closed. `lookup` is the real dlsym. The
 * first call counts; later ones change nothing. */
void driver_bind(void *handle, void *(*lookup)(void *handle, const char *name));

/* The real dlsym, once the driver is bound. Our own would hand out our wrappers. */
extern void *(*driver_lookup)(void *handle, const char *name);

/* The name of a function that Tranche needs and the bound driver lacks, or NULL. */
const char *driver_missing(void);

/* Whether a query failed for a cause of the driver's own, and so says nothing about its arguments.
 * The program's call, with the same ones, may then succeed. */
static inline bool driver_broke(CUresult result)
{
    return result == CUDA_ERROR_UNKNOWN || result == CUDA_ERROR_OUT_OF_MEMORY ||
           result == CUDA_ERROR_OPERATING_SYSTEM;
}

#define DRIVER_HOOK_ID(kind, symbol, ...) HOOK_##symbol,
enum hook_id {
    HOOKS(DRIVER_HOOK_ID) HOOK_COUNT
};

struct hook_info {
    const char *symbol;
    const char *base;
    int since;
    bool per_thread;
    unsigned char symbol_length;
    unsigned char base_length;
};

extern const struct hook_info hook_infos[HOOK_COUNT];

/* Whether the first `length` bytes of `name` are that text of the row. A program looks up hundreds
 * of names as it starts, each in every row, and the lengths rule out nearly all. */
static inline bool hook_has_symbol(const struct hook_info *row, const char *name, size_t length)
{
    return row->symbol_length == length && memcmp(row->symbol, name, length) == 0;
}

static inline bool hook_has_base(const struct hook_info *row, const char *name, size_t length)
{
    return row->base_length == length && memcmp(row->base, name, length) == 0;
}

/* HOOK_COUNT if the symbol is not hooked. */
enum hook_id hook_of_symbol(const char *symbol);

/* The bound driver's export for a hook, or NULL. */
void *driver_address(enum hook_id id);

#endif
