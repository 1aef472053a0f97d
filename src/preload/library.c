#include "preload/library.h"

#include "base/log.h"
#include "base/object.h"
#include "preload/gaps.h"
#include "preload/preload.h"
#include "tenant/view/subject.h"

#include <string.h>

enum {
    STUB_LIBRARY_RESULT = 34,
    OLD_STUB_LIBRARY_RESULT = -1
};

static size_t cuda_row_of(const char *symbol)
{
    return hook_of_symbol(symbol);
}

static const char *cuda_symbol(size_t row)
{
    return hook_infos[row].symbol;
}

static void *cuda_wrapper(size_t row)
{
    return wrapper_address((enum hook_id)row);
}

static void *cuda_function(size_t row)
{
    return driver_address((enum hook_id)row);
}

static void cuda_bind(void *handle, void *(*lookup)(void *handle, const char *name))
{
    driver_bind(handle, lookup);
    gaps_watch(handle);
}

static bool cuda_is_stub(const struct link_map *object)
{
    int (*get_version)(int *) = (int (*)(int *))object_function(object, "cuDriverGetVersion");
    int version = 0;
    int result = get_version ? get_version(&version) : CUDA_SUCCESS;
    return result == STUB_LIBRARY_RESULT || result == OLD_STUB_LIBRARY_RESULT;
}

/* Stands in for every hooked function of a second driver, whatever its arguments. */
static CUresult refuse_second_driver(void)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        log_line(LOG_ERROR, "this program uses two copies of " DRIVER_SONAME ", and limits can "
                            "hold in only one; make it load the same file each time");
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *cuda_of_second_copy(void *real)
{
    (void)real;
    return (void *)refuse_second_driver;
}

static const char *nvml_symbol(size_t row)
{
    return nvml_hook_symbol((enum nvml_hook_id)row);
}

static size_t nvml_row_of(const char *symbol)
{
    size_t row = 0;
    while (row < NVML_HOOK_COUNT && strcmp(symbol, nvml_symbol(row)) != 0)
        row++;
    return row;
}

static void *nvml_wrapper(size_t row)
{
    return nvml_wrapper_address((enum nvml_hook_id)row);
}

static void *nvml_function(size_t row)
{
    return nvml_real_address((enum nvml_hook_id)row);
}

static bool nvml_is_bound(void)
{
    return nvml_real() != NULL;
}

/* The stub's other functions print a banner on stdout. This one returns the banner, for any code.
 */
static bool nvml_is_stub(const struct link_map *object)
{
    const char *(*text_of)(nvmlReturn_t) =
        (const char *(*)(nvmlReturn_t))object_function(object, "nvmlErrorString");
    return text_of && text_of(NVML_SUCCESS) == text_of(NVML_ERROR_UNINITIALIZED);
}

/* NVML enforces nothing, so a second copy may go on working. */
static void *nvml_of_second_copy(void *real)
{
    subject_note_gap("this program uses two copies of " NVML_SONAME
                     ", and the second shows the whole card; make it load the same file each time");
    return real;
}

_Static_assert((int)NVML_HOOK_COUNT <= (int)LIBRARY_MOST_HOOKS, "CUDA's table is the longer");

const struct library libraries[LIBRARY_COUNT] = {
    [LIBRARY_CUDA] = {.soname = DRIVER_SONAME,
                      .prefix = "cu",
                      .hook_count = HOOK_COUNT,
                      .row_of = cuda_row_of,
                      .symbol = cuda_symbol,
                      .wrapper = cuda_wrapper,
                      .real = cuda_function,
                      .is_bound = driver_is_bound,
                      .bind = cuda_bind,
                      .is_stub = cuda_is_stub,
                      .of_second_copy = cuda_of_second_copy},
    [LIBRARY_NVML] = {.soname = NVML_SONAME,
                      .prefix = "nvml",
                      .hook_count = NVML_HOOK_COUNT,
                      .row_of = nvml_row_of,
                      .symbol = nvml_symbol,
                      .wrapper = nvml_wrapper,
                      .real = nvml_function,
                      .is_bound = nvml_is_bound,
                      .bind = nvml_real_bind,
                      .is_stub = nvml_is_stub,
                      .of_second_copy = nvml_of_second_copy},
};

struct hook hook_named(const char *symbol)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        const struct library *library = &libraries[i];
        if (strncmp(symbol, library->prefix, strlen(library->prefix)) != 0)
            continue;
        size_t row = library->row_of(symbol);
        if (row < library->hook_count)
            return (struct hook){library, row};
    }
    return (struct hook){0};
}

const struct library *library_of(const struct link_map *object)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        if (object_has_soname(object, libraries[i].soname))
            return &libraries[i];
    }
    return NULL;
}
