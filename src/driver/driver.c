#include "driver/driver.h"

#include <pthread.h>
#include <string.h>

struct driver driver;
atomic_bool driver_bound;
void *(*driver_lookup)(void *handle, const char *name);

#define PER_THREAD_LEGACY false
#define PER_THREAD_PER_THREAD true
#define INFO(kind, symbol, base, since, stream0, ...) \
    {#symbol, #base, since, PER_THREAD_##stream0, sizeof #symbol - 1, sizeof #base - 1},
const struct hook_info hook_infos[HOOK_COUNT] = {HOOKS(INFO)};

enum hook_id hook_of_symbol(const char *symbol)
{
    size_t length = strlen(symbol);
    enum hook_id id = 0;
    while (id < HOOK_COUNT && !hook_has_symbol(&hook_infos[id], symbol, length))
        id++;
    return id;
}

struct call_info {
    const char *symbol;
    enum {
        REQUIRED,
        OPTIONAL
    } need;
};

#define CALL_INFO(need, symbol, params) {#symbol, need},
static const struct call_info call_infos[] = {CALLS(CALL_INFO)};

#define CALL_COUNT (sizeof call_infos / sizeof call_infos[0])

/* The fields of `driver` in order: hooks, then calls. */
static void *addresses[HOOK_COUNT + CALL_COUNT];
_Static_assert(sizeof addresses == sizeof driver, "struct driver holds only function pointers");

void driver_bind(void *handle, void *(*lookup)(void *handle, const char *name))
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *found[HOOK_COUNT + CALL_COUNT];

    /* The lookups take the loader's lock, which another caller may hold, so they come before ours.
     */
    for (size_t i = 0; i < HOOK_COUNT; i++)
        found[i] = lookup(handle, hook_infos[i].symbol);
    for (size_t i = 0; i < CALL_COUNT; i++)
        found[HOOK_COUNT + i] = lookup(handle, call_infos[i].symbol);

    pthread_mutex_lock(&lock);
    if (!driver_is_bound()) {
        memcpy(addresses, found, sizeof addresses);
        memcpy(&driver, found, sizeof driver);
        driver_lookup = lookup;
        atomic_store_explicit(&driver_bound, true, memory_order_release);
    }
    pthread_mutex_unlock(&lock);
}

const char *driver_missing(void)
{
    for (size_t i = 0; i < CALL_COUNT; i++) {
        if (call_infos[i].need == REQUIRED && !addresses[HOOK_COUNT + i])
            return call_infos[i].symbol;
    }
    return NULL;
}

void *driver_address(enum hook_id id)
{
    return addresses[id];
}
