#include "driver/gauge.h"

#include "base/clock.h"
#include "driver/driver.h"
#include "driver/nvml_types.h"
#include "driver/nvml_uuid.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FORK_NAP_NS (50 * MICROSECOND_NS)
#define FORK_PATIENCE_NS (500 * MILLISECOND_NS)

typedef nvmlReturn_t (*list_fn)(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *items);

struct gauge {
    void *library;
    nvmlDevice_t device;
    bool started;
    nvmlReturn_t (*init)(void);
    nvmlReturn_t (*shutdown)(void);
    nvmlReturn_t (*find)(const char *uuid, nvmlDevice_t *device);
    nvmlReturn_t (*memory)(nvmlDevice_t device, nvmlMemory_t *memory);
    list_fn processes;
    list_fn clients;
};

/* A child forked while we are inside NVML would inherit its locks held, so a fork waits for us. */
static atomic_int threads_inside;
static atomic_int forks_under_way;

static void await_zero(atomic_int *count)
{
    int64_t until_ns = clock_now_ns() + FORK_PATIENCE_NS;
    while (atomic_load(count) > 0 && clock_now_ns() < until_ns)
        clock_sleep_ns(FORK_NAP_NS);
}

static void before_fork(void)
{
    atomic_fetch_add(&forks_under_way, 1);
    await_zero(&threads_inside);
}

static void after_fork(void)
{
    atomic_fetch_sub(&forks_under_way, 1);
}

static void after_fork_in_child(void)
{
    atomic_store(&forks_under_way, 0);
    atomic_store(&threads_inside, 0);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* What a call into NVML may change on the program's thread. */
struct stay {
    int saved_errno;
    int cancel_state;
};

static struct stay enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct stay stay = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &stay.cancel_state);
    pthread_once(&once, watch_forks);
    atomic_fetch_add(&threads_inside, 1);
    if (atomic_load(&forks_under_way) > 0) {
        atomic_fetch_sub(&threads_inside, 1);
        await_zero(&forks_under_way);
        atomic_fetch_add(&threads_inside, 1);
    }
    return stay;
}

static void leave(struct stay stay)
{
    atomic_fetch_sub(&threads_inside, 1);
    pthread_setcancelstate(stay.cancel_state, NULL);
    errno = stay.saved_errno;
}

/* The copy beside the driver is of the driver's version, and is never the toolkit's stub. */
static void *load(void)
{
    Dl_info info = {0};
    char path[PATH_MAX];
    const char *slash = NULL;
    if (dladdr((void *)driver.cuCtxGetDevice, &info) && info.dli_fname)
        slash = strrchr(info.dli_fname, '/');
    void *library = NULL;
    if (slash) {
        (void)snprintf(path, sizeof path, "%.*s/" NVML_SONAME, (int)(slash - info.dli_fname),
                       info.dli_fname);
        library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
    return library ? library : dlopen(NVML_SONAME, RTLD_LAZY | RTLD_LOCAL);
}

static bool look_up(const struct gauge *gauge, void *field, const char *symbol)
{
    void *address = driver_lookup(gauge->library, symbol);
    memcpy(field, (void *)&address, sizeof address);
    return address != NULL;
}

static bool find_device(struct gauge *gauge, const unsigned char uuid[16], bool is_instance)
{
    return gauge->find(nvml_uuid_format(uuid, is_instance).text, &gauge->device) == NVML_SUCCESS;
}

static bool start(struct gauge *gauge, const unsigned char uuid[16])
{
    gauge->library = load();
    if (!gauge->library || !look_up(gauge, (void *)&gauge->init, "nvmlInit_v2") ||
        !look_up(gauge, (void *)&gauge->shutdown, "nvmlShutdown") ||
        !look_up(gauge, (void *)&gauge->find, "nvmlDeviceGetHandleByUUID") ||
        !look_up(gauge, (void *)&gauge->memory, "nvmlDeviceGetMemoryInfo"))
        return false;
    if (!look_up(gauge, (void *)&gauge->processes, "nvmlDeviceGetComputeRunningProcesses_v3"))
        look_up(gauge, (void *)&gauge->processes, "nvmlDeviceGetComputeRunningProcesses_v2");
    if (!look_up(gauge, (void *)&gauge->clients, "nvmlDeviceGetMPSComputeRunningProcesses_v3"))
        look_up(gauge, (void *)&gauge->clients, "nvmlDeviceGetMPSComputeRunningProcesses_v2");
    gauge->started = gauge->init() == NVML_SUCCESS;
    return gauge->started && (find_device(gauge, uuid, false) || find_device(gauge, uuid, true));
}

struct gauge *gauge_open(const unsigned char uuid[16])
{
    struct stay stay = enter();
    struct gauge *gauge = calloc(1, sizeof *gauge);
    bool ok = gauge && start(gauge, uuid);
    (void)dlerror();
    leave(stay);
    if (!ok)
        gauge_close(gauge);
    return ok ? gauge : NULL;
}

void gauge_close(struct gauge *gauge)
{
    if (!gauge)
        return;
    struct stay stay = enter();
    if (gauge->started)
        gauge->shutdown();
    if (gauge->library)
        dlclose(gauge->library);
    free(gauge);
    leave(stay);
}

int gauge_index(struct gauge *gauge)
{
    nvmlReturn_t (*get)(nvmlDevice_t device, unsigned *index) = NULL;
    unsigned index = 0;
    struct stay stay = enter();
    bool ok = gauge && look_up(gauge, (void *)&get, "nvmlDeviceGetIndex") &&
              get(gauge->device, &index) == NVML_SUCCESS;
    leave(stay);
    return ok ? (int)index : -1;
}

bool gauge_card_bytes(struct gauge *gauge, uint64_t *used_bytes)
{
    nvmlMemory_t memory = {0};
    struct stay stay = enter();
    bool ok = gauge && gauge->memory(gauge->device, &memory) == NVML_SUCCESS;
    leave(stay);
    *used_bytes = memory.used;
    return ok;
}

static struct gauge_list *read_list(const struct gauge *gauge, list_fn ask)
{
    if (!ask)
        return NULL;
    struct stay stay = enter();
    struct gauge_list *list = malloc(sizeof *list);
    if (list)
        list->count = GAUGE_MOST_PROCESSES;
    if (list && ask(gauge->device, &list->count, list->items) != NVML_SUCCESS) {
        free(list);
        list = NULL;
    }
    leave(stay);
    return list;
}

struct gauge_list *gauge_processes(struct gauge *gauge)
{
    return gauge ? read_list(gauge, gauge->processes) : NULL;
}

struct gauge_list *gauge_mps_clients(struct gauge *gauge)
{
    return gauge ? read_list(gauge, gauge->clients) : NULL;
}

bool gauge_list_find(const struct gauge_list *list, unsigned pid, uint64_t *used_bytes)
{
    int found = 0;
    for (unsigned i = 0; list && i < list->count; i++) {
        if (list->items[i].pid == pid) {
            *used_bytes = list->items[i].usedGpuMemory;
            found++;
        }
    }
    /* NVML_VALUE_NOT_AVAILABLE is all ones. */
    return found == 1 && *used_bytes != 0 && *used_bytes < INT64_MAX;
}
