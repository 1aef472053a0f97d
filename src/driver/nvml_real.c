#include "driver/nvml_real.h"

#include "base/units.h"

#include <stdatomic.h>
#include <stdlib.h>

#define HOOK_SYMBOL(kind, symbol, ...) #symbol,
#define CALL_SYMBOL(symbol, params) #symbol,

/* The fields of struct nvml_real in order: hooks, then calls. */
static const char *const symbols[] = {NVML_HOOKS(HOOK_SYMBOL) NVML_HOOK_CALLS(CALL_SYMBOL)};

union functions {
    struct nvml_real typed;
    void *addresses[COUNT_OF(symbols)];
};
_Static_assert(sizeof(struct nvml_real) == sizeof symbols, "it holds only function pointers");

/* Published whole and with no lock, since monitors fork while their other threads ask. */
static union functions *_Atomic bound;

const struct nvml_real *nvml_real(void)
{
    const union functions *functions = atomic_load(&bound);
    return functions ? &functions->typed : NULL;
}

void nvml_real_bind(void *handle, void *(*lookup)(void *handle, const char *name))
{
    union functions *found = malloc(sizeof *found);
    if (!found)
        return;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        found->addresses[i] = lookup(handle, symbols[i]);
    union functions *none = NULL;
    if (!atomic_compare_exchange_strong(&bound, &none, found))
        free(found);
}

const char *nvml_hook_symbol(enum nvml_hook_id id)
{
    return symbols[id];
}

void *nvml_real_address(enum nvml_hook_id id)
{
    const union functions *functions = atomic_load(&bound);
    return functions ? functions->addresses[id] : NULL;
}
