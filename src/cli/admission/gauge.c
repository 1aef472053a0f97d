#include "cli/admission/gauge.h"

#include "driver/bare.h"
#include "driver/nvml_types.h"

#include <dlfcn.h>
#include <string.h>

/* Calls a function with no parameters in the NVML that choosing the cards loaded. */
static bool call(const char *symbol)
{
    void *library = dlopen(NVML_SONAME, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
    void *address = library ? bare_symbol(library, symbol) : NULL;
    nvmlReturn_t (*function)(void);
    memcpy((void *)&function, (void *)&address, sizeof address);
    return address && function() == NVML_SUCCESS;
}

/* NVML counts its users, so while we are one, a reading neither starts nor stops it. */
bool gauge_read(struct gauge *gauge, struct card_list *reading, struct error *error)
{
    if (!gauge->started)
        gauge->started = call("nvmlInit_v2");
    return nvml_list_cards(reading, error);
}

void gauge_rest(struct gauge *gauge)
{
    if (gauge->started)
        call("nvmlShutdown");
    gauge->started = false;
}
