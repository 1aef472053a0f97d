#include "steps.h"

#include "driver/driver.h"
#include "driver/nvml_real.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FIELDS = 5,
    UNTOUCHED_ERRNO = EDOM,
    PAGE_BYTES = 4096
};

/* Weak, or the address sanitizer objects to its being defined in program and plugin alike. */
VISIBLE __attribute__((weak)) const char *owner = OWNER;

#if defined(LINKED_NVML)
VISIBLE nvmlReturn_t nvmlInit_v2(void);
VISIBLE nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device);
VISIBLE nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory);
#endif

#if defined(LINKED)
VISIBLE CUresult cuInit(unsigned flags);
VISIBLE CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice dev);
VISIBLE CUresult cuMemFree_v2(CUdeviceptr address);
static void *const volatile stored = (void *)cuMemFree_v2;
#else
static void *stored;
#endif

#if defined(EARLY)
__attribute__((constructor)) static void look_up_early(void)
{
    void *handle = dlopen(DRIVER_SONAME, RTLD_NOW);
    stored = dlsym(handle, "cuMemFree_v2");
    if (getenv("EARLY_INIT"))
        ((cuInit_fn)dlsym(handle, "cuInit"))(0);
}
#endif

#if defined(EARLY_NVML)
__attribute__((constructor)) static void look_up_nvml_early(void)
{
    stored = dlsym(dlopen(NVML_SONAME, RTLD_NOW), "nvmlDeviceGetMemoryInfo");
}
#endif

/* Prints "@FILE+OFFSET" for the test to name, and what the call left in errno and dlerror. */
static void report(const void *address)
{
    int error_number = errno;
    const char *error = dlerror();
    Dl_info info;
    if (address && dladdr(address, &info))
        printf("@%s+%tx", info.dli_fname, (const char *)address - (const char *)info.dli_fbase);
    else
        printf("%s", address ? "something" : "nothing");
    printf(" errno=%d dlerror=%s\n", error_number, error ? error : "none");
}

static int open_flags(const char *text)
{
    return (strstr(text, "now") ? RTLD_NOW : RTLD_LAZY) |
           (strstr(text, "global") ? RTLD_GLOBAL : 0) | (strstr(text, "deep") ? RTLD_DEEPBIND : 0);
}

static void *scope(const struct walk *walk, const char *text)
{
    if (strcmp(text, "last") == 0)
        return walk->handle;
    return strcmp(text, "next") == 0 ? RTLD_NEXT : RTLD_DEFAULT;
}

static void proc(const struct walk *walk, const char *const *field)
{
    void *address = NULL;
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
    int version = (int)strtol(field[3], NULL, 10);
    cuuint64_t flags = strtoull(field[4], NULL, 10);
    CUresult result;
    if (strcmp(field[1], "1") == 0) {
        cuGetProcAddress_fn get = (cuGetProcAddress_fn)dlsym(walk->handle, "cuGetProcAddress");
        result = get(field[2], &address, version, flags);
    } else {
        cuGetProcAddress_v2_fn get =
            (cuGetProcAddress_v2_fn)dlsym(walk->handle, "cuGetProcAddress_v2");
        result = get(field[2], &address, version, flags, &status);
    }
    printf("result=%d status=%d ", result, status);
    report(address);
}

/* Takes the route of the CUDA runtime, which asks cuGetProcAddress for itself first. */
static void *as_the_runtime_does(void *handle, const char *name, int version)
{
    void *get = dlsym(handle, "cuGetProcAddress");
    void *address = NULL;
    ((cuGetProcAddress_fn)get)("cuGetProcAddress", &get, 12000, 0);
    ((cuGetProcAddress_v2_fn)get)(name, &address, version, 0, NULL);
    return address;
}

static CUresult ask_total(const struct walk *walk, const char *route, size_t *bytes)
{
#if defined(LINKED)
    if (strcmp(route, "linked") == 0) {
        CUresult result = cuInit(0);
        return result ? result : cuDeviceTotalMem_v2(bytes, 0);
    }
#endif
    bool by_proc = strcmp(route, "proc") == 0;
    void *init =
        by_proc ? as_the_runtime_does(walk->handle, "cuInit", 2000) : dlsym(walk->handle, "cuInit");
    void *total = by_proc ? as_the_runtime_does(walk->handle, "cuDeviceTotalMem", 3020)
                          : dlsym(walk->handle, "cuDeviceTotalMem_v2");
    CUresult result = ((cuInit_fn)init)(0);
    return result ? result : ((cuDeviceTotalMem_v2_fn)total)(bytes, 0);
}

static nvmlReturn_t ask_nvml(const struct walk *walk, const char *route, nvmlMemory_t *memory)
{
    nvmlDevice_t device = NULL;
#if defined(LINKED_NVML)
    if (strcmp(route, "linked") == 0) {
        nvmlInit_v2();
        nvmlDeviceGetHandleByIndex_v2(0, &device);
        return nvmlDeviceGetMemoryInfo(device, memory);
    }
#endif
    if (strcmp(route, "dlsym") != 0)
        abort();
    void *init = dlsym(walk->handle, "nvmlInit_v2");
    void *by_index = dlsym(walk->handle, "nvmlDeviceGetHandleByIndex_v2");
    void *get_memory = dlsym(walk->handle, "nvmlDeviceGetMemoryInfo");
    ((nvmlReturn_t(*)(void))init)();
    ((nvmlReturn_t(*)(unsigned, nvmlDevice_t *))by_index)(0, &device);
    return ((nvmlDeviceGetMemoryInfo_fn)get_memory)(device, memory);
}

static void print_pages(const char *file)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        abort();
    printf("pages:");
    for (char line[PAGE_BYTES]; fgets(line, sizeof line, maps);) {
        char *at = line;
        unsigned long start = strtoul(at, &at, 16);
        unsigned long end = strtoul(at + 1, &at, 16);
        for (; start < end && strstr(line, file); start += PAGE_BYTES)
            printf("%.4s", at);
    }
    printf("\n");
    fclose(maps);
}

static bool run_loader_step(struct walk *walk, const char *const *field)
{
    const char *verb = field[0];
    void *result = NULL;
    if (strcmp(verb, "open") == 0)
        result = walk->handle = dlopen(*field[1] ? field[1] : NULL, open_flags(field[2]));
    else if (strcmp(verb, "mopen") == 0)
        result = walk->handle = dlmopen(LM_ID_NEWLM, field[1], RTLD_NOW);
    else if (strcmp(verb, "close") == 0)
        dlclose(walk->handle);
    else if (strcmp(verb, "sym") == 0)
        result = walk->found = dlsym(scope(walk, field[1]), field[2]);
    else if (strcmp(verb, "vsym") == 0)
        result = walk->found = dlvsym(scope(walk, field[1]), field[2], field[3]);
    else if (strcmp(verb, "found") == 0)
        result = ((void *(*)(void *, const char *))walk->found)(walk->handle, field[1]);
    else if (strcmp(verb, "stored") == 0)
        result = stored;
    else
        return false;
    report(result);
    return true;
}

void run_step(struct walk *walk, char *step)
{
    const char *field[MOST_FIELDS];
    for (size_t i = 0; i < MOST_FIELDS; i++)
        field[i] = step ? strsep(&step, ":") : "";

    errno = UNTOUCHED_ERRNO;
    if (run_loader_step(walk, field))
        return;
    if (strcmp(field[0], "proc") == 0) {
        proc(walk, field);
    } else if (strcmp(field[0], "total") == 0) {
        size_t bytes = 0;
        CUresult result = ask_total(walk, field[1], &bytes);
        printf("result=%d total=%zu\n", result, bytes);
    } else if (strcmp(field[0], "nvml") == 0) {
        nvmlMemory_t memory = {0};
        nvmlReturn_t result = ask_nvml(walk, field[1], &memory);
        printf("result=%d total=%llu\n", result, memory.total);
    } else if (strcmp(field[0], "call") == 0) {
        printf("result=%d\n", ((cuInit_fn)walk->found)(0));
    } else if (strcmp(field[0], "owner") == 0) {
        printf("%s\n", owner);
    } else if (strcmp(field[0], "pages") == 0) {
        print_pages(field[1]);
    } else if (strcmp(field[0], "enter") == 0) {
        walk->run = (void (*)(struct walk *, char *))dlsym(walk->handle, "run_step");
        printf("entered\n");
    } else {
        abort();
    }
}
