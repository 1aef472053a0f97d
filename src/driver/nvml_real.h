/* Typed pointers to the NVML that the program has loaded. */
#ifndef TRANCHE_DRIVER_NVML_REAL_H
#define TRANCHE_DRIVER_NVML_REAL_H

#include "driver/nvml_hooks.h"
#include "driver/nvml_types.h"

/* A type for each function: nvmlDeviceGetMemoryInfo_fn and so on. */
#define NVML_HOOK_TYPE(kind, symbol, params, ...) typedef nvmlReturn_t(*symbol##_fn) params;
#define NVML_CALL_TYPE(symbol, params) typedef nvmlReturn_t(*symbol##_fn) params;
NVML_HOOKS(NVML_HOOK_TYPE)
NVML_HOOK_CALLS(NVML_CALL_TYPE)

/* What the library lacks is NULL. */
#define NVML_HOOK_FIELD(kind, symbol, ...) symbol##_fn symbol;
#define NVML_CALL_FIELD(symbol, params) symbol##_fn symbol;
struct nvml_real {
    NVML_HOOKS(NVML_HOOK_FIELD)
    NVML_HOOK_CALLS(NVML_CALL_FIELD)
};

/* NULL until NVML is bound, and constant from then on. */
const struct nvml_real *nvml_real(void);

/* Takes the functions from a handle on NVML that is never closed. `lookup` is the real dlsym. The
 * first call counts; later ones change nothing. */
void nvml_real_bind(void *handle, void *(*lookup)(void *handle, const char *name));

#define NVML_HOOK_ID(kind, symbol, ...) HOOK_##symbol,
enum nvml_hook_id {
    NVML_HOOKS(NVML_HOOK_ID) NVML_HOOK_COUNT
};

const char *nvml_hook_symbol(enum nvml_hook_id id);

/* The bound library's export for a hook, or NULL. */
void *nvml_real_address(enum nvml_hook_id id);

#endif
