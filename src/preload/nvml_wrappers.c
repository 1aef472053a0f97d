/* The exported wrappers, one for each row of driver/nvml_hooks.h. */
#include "preload/preload.h"
#include "tenant/view/figures.h"
#include "tenant/view/processes.h"

#define SPREAD(...) __VA_ARGS__

#define BODY_CALL(symbol, args, how) return how(nvml_real()->symbol, SPREAD args);
#define BODY_LIST(symbol, args, how) \
    return view_processes(ask_##symbol, how, sizeof *entries, SPREAD args);

/* Gives every ABI of a list one type, for the handler that they share. */
#define ASKER_CALL(symbol)
#define ASKER_LIST(symbol)                                                                \
    static nvmlReturn_t ask_##symbol(nvmlDevice_t device, unsigned *count, void *entries) \
    {                                                                                     \
        return nvml_real()->symbol(device, count, entries);                               \
    }
#define ASKER(kind, symbol, ...) ASKER_##kind(symbol)
NVML_HOOKS(ASKER)

/* Each has a local name too, since the program may define the exported one itself. The two errors
 * are reachable only by a linked reference in a program that has no NVML, or too old a one. */
#define WRAPPER(kind, symbol, params, args, how)  \
    static nvmlReturn_t wrap_##symbol params      \
    {                                             \
        if (!bind_loaded_nvml())                  \
            return NVML_ERROR_LIBRARY_NOT_FOUND;  \
        if (!nvml_real()->symbol)                 \
            return NVML_ERROR_FUNCTION_NOT_FOUND; \
        BODY_##kind(symbol, args, how)            \
    }                                             \
    EXPORT nvmlReturn_t symbol params __attribute__((alias("wrap_" #symbol)));
NVML_HOOKS(WRAPPER)

#define ADDRESS(kind, symbol, ...) (void *)wrap_##symbol,
static void *const addresses[NVML_HOOK_COUNT] = {NVML_HOOKS(ADDRESS)};

void *nvml_wrapper_address(enum nvml_hook_id id)
{
    return addresses[id];
}
