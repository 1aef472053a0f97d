#include "tenant/memory/variables.h"

#include "driver/image.h"

/* Smaller ones are measured like any other code. */
#define LARGE_BYTES (4 * MIB_BYTES)

/* Under session.lock. */
static struct map libraries; /* → bytes */
static struct map taken; /* a library in a context → the library, and the context as pointer */
static atomic_bool any_library;

static unsigned architecture(void)
{
    CUdevice ordinal = 0;
    int major = 0;
    int minor = 0;
    driver.cuCtxGetDevice(&ordinal);
    driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ordinal);
    driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, ordinal);
    return (unsigned)((10 * major) + minor);
}

uint64_t variables_bytes(const void *image, const char *path)
{
    if (!session_has_quota())
        return 0;
    uint64_t bytes = path ? image_file_variable_bytes(path, architecture())
                          : image_variable_bytes(image, IMAGE_UNKNOWN_BYTES, architecture());
    return bytes >= LARGE_BYTES ? align_up_u64(bytes, BLOCK_BYTES) : 0;
}

struct forecast variables_forecast(uint64_t bytes)
{
    return (struct forecast){.bytes = (int64_t)bytes,
                             .most_more_bytes = ANY_BYTES,
                             .most_less_bytes = bytes,
                             .purpose = bytes ? " for code and its variables" : " for code",
                             .optional = true};
}

/* The mode is fixed for a process. It is kept, since one failed query would hide a lazy load. */
bool variables_load_eagerly(void)
{
    static _Atomic CUmoduleLoadingMode known;
    CUmoduleLoadingMode mode = atomic_load(&known);
    if (!mode && driver.cuModuleGetLoadingMode &&
        driver.cuModuleGetLoadingMode(&mode) == CUDA_SUCCESS)
        atomic_store(&known, mode);
    return !mode || mode == CU_MODULE_EAGER_LOADING;
}

bool variables_add_library(CUlibrary library, uint64_t bytes)
{
    book_lock();
    bool added =
        map_put(&libraries, (struct map_entry){.key = (uintptr_t)library, .number = bytes});
    atomic_store(&any_library, true);
    book_unlock();
    return added;
}

void variables_remove_library(CUlibrary library)
{
    struct map_entry removed;
    size_t position = 0;
    book_lock();
    bool known = map_take(&libraries, (uintptr_t)library, &removed);
    for (const struct map_entry *entry = NULL; known && (entry = map_next(&taken, &position));) {
        if (entry->number == (uintptr_t)library)
            map_take_visited(&taken, &position);
    }
    book_unlock();
}

uint64_t variables_eager_bytes(void)
{
    uint64_t bytes = 0;
    size_t position = 0;
    bool eager = atomic_load(&any_library) && variables_load_eagerly();
    book_lock();
    for (const struct map_entry *entry = NULL; eager && (entry = map_next(&libraries, &position));)
        bytes += entry->number;
    book_unlock();
    return bytes;
}

CUlibrary variables_library_of(CUkernel kernel)
{
    CUlibrary library = NULL;
    bool found = atomic_load(&any_library) && driver.cuKernelGetLibrary &&
                 driver.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS;
    return found ? library : NULL;
}

static uint64_t key_of(CUlibrary library, CUcontext context)
{
    return (hash_u64((uintptr_t)library) ^ (uintptr_t)context) | 1;
}

uint64_t variables_due_bytes(CUlibrary library, CUcontext context)
{
    /* Without the call that names a kernel's library, we would not see a launch take them. */
    if (!library || !driver.cuKernelGetLibrary || variables_load_eagerly())
        return 0;
    book_lock();
    const struct map_entry *entry = map_get(&libraries, (uintptr_t)library);
    uint64_t bytes = entry && !map_get(&taken, key_of(library, context)) ? entry->number : 0;
    book_unlock();
    return bytes;
}

void variables_note_taken(CUlibrary library, CUcontext context)
{
    if (!library)
        return;
    book_lock();
    if (map_get(&libraries, (uintptr_t)library))
        map_put(&taken, (struct map_entry){.key = key_of(library, context),
                                           .number = (uintptr_t)library,
                                           .pointer = context});
    book_unlock();
}

void variables_end_context(CUcontext context)
{
    map_take_all(&taken, context);
}
