#include "tenant/memory.h"

#include "base/log.h"
#include "base/map.h"
#include "tenant/book.h"
#include "tenant/capture.h"
#include "tenant/context.h"
#include "tenant/session.h"

enum {
    NO_DEVICE = -1,
    USUAL_PITCH_BYTES = 512 /* a first guess; the pitch that the driver returns is what counts */
};

static struct map pools; /* the device of each pool made here, or NO_DEVICE; under session.lock */

/* Each reserve_ function leaves block->device NULL for a call that is not to be charged. That
 * includes one which the driver is going to reject, so that the program gets the driver's answer.
 */
static CUresult reserve(struct block *block, CUdevice ordinal, uint64_t bytes)
{
    block->device = device_get(ordinal);
    block->bytes = bytes;
    if (!block->device)
        return device_refusal();
    return book_reserve(block) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* We failed to learn where memory would go, yet the driver allocated it. */
static void escaped(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (session.limited && !atomic_flag_test_and_set(&reported))
        log_line(LOG_WARN, "an allocation was not counted: the driver did not name its device");
}

static CUresult reserve_in_context(struct block *block, const CUdeviceptr *address, uint64_t bytes)
{
    CUdevice ordinal = 0;
    if (!address || bytes == 0)
        return CUDA_SUCCESS;
    if (driver.cuCtxGetCurrent(&block->context) != CUDA_SUCCESS ||
        driver.cuCtxGetDevice(&ordinal) != CUDA_SUCCESS) {
        block->unplaced = true;
        return CUDA_SUCCESS;
    }
    return reserve(block, ordinal, bytes);
}

/* A pool that we did not see made is some device's default, or else is taken to be the stream's. */
static CUdevice device_of_pool(CUmemoryPool pool, CUdevice streams_device)
{
    pthread_mutex_lock(&session.lock);
    const struct map_entry *entry = map_get(&pools, (uintptr_t)pool);
    CUdevice known = entry ? entry->tag : NO_DEVICE;
    pthread_mutex_unlock(&session.lock);
    if (entry)
        return known;

    int count = 0;
    driver.cuDeviceGetCount(&count);
    for (int i = 0; i < count && driver.cuDeviceGetDefaultMemPool; i++) {
        CUdevice ordinal = (streams_device + i) % count;
        CUmemoryPool usual = NULL;
        if (driver.cuDeviceGetDefaultMemPool(&usual, ordinal) == CUDA_SUCCESS && usual == pool)
            return ordinal;
    }
    return streams_device;
}

static CUresult reserve_in_stream(struct block *block, const CUdeviceptr *address, uint64_t bytes,
                                  CUmemoryPool pool, CUstream stream)
{
    CUcontext context = NULL;
    CUdevice ordinal = 0;
    if (!address || bytes == 0)
        return CUDA_SUCCESS;
    if (capture_possible() && capture_involves(stream)) {
        memory_uncounted(UNCOUNTED_GRAPHS);
        return CUDA_SUCCESS;
    }
    if (driver.cuStreamGetCtx(stream, &context) != CUDA_SUCCESS ||
        device_of_context(context, &ordinal) != CUDA_SUCCESS) {
        block->unplaced = true;
        return CUDA_SUCCESS;
    }
    if (pool)
        ordinal = device_of_pool(pool, ordinal);
    return ordinal == NO_DEVICE ? CUDA_SUCCESS : reserve(block, ordinal, bytes);
}

static CUresult finish(const struct block *block, const CUdeviceptr *address, CUresult result)
{
    if (block->unplaced && result == CUDA_SUCCESS)
        escaped();
    if (!block->device)
        return result;
    if (result != CUDA_SUCCESS) {
        book_cancel(block);
        return result;
    }
    if (block->context)
        context_watch(block->context, block->device);
    book_commit(block, *address);
    return result;
}

/* The driver clears the address when an allocation fails, and programs free it unchecked. */
static CUresult refuse(CUdeviceptr *address, CUresult result)
{
    *address = 0;
    return result;
}

CUresult memory_alloc(cuMemAlloc_v2_fn real, CUdeviceptr *address, size_t bytes)
{
    struct block block = {0};
    CUresult result = reserve_in_context(&block, address, bytes);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    return finish(&block, address, real(address, bytes));
}

CUresult memory_alloc_managed(cuMemAllocManaged_fn real, CUdeviceptr *address, size_t bytes,
                              unsigned flags)
{
    struct block block = {0};
    CUresult result = reserve_in_context(&block, address, bytes);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    return finish(&block, address, real(address, bytes, flags));
}

static uint64_t product_or_most(uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

CUresult memory_alloc_pitch(cuMemAllocPitch_v2_fn real, CUdeviceptr *address, size_t *pitch,
                            size_t width, size_t height, unsigned element)
{
    struct block block = {0};
    uint64_t units = (width / USUAL_PITCH_BYTES) + (width % USUAL_PITCH_BYTES != 0);
    uint64_t guess_bytes = product_or_most(product_or_most(units, USUAL_PITCH_BYTES), height);
    CUresult result = reserve_in_context(&block, pitch ? address : NULL, guess_bytes);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);

    result = real(address, pitch, width, height, element);
    if (result == CUDA_SUCCESS && block.device && *pitch * height != block.bytes) {
        book_cancel(&block);
        block.bytes = *pitch * height;
        if (!book_reserve(&block)) {
            driver.cuMemFree_v2(*address);
            return refuse(address, CUDA_ERROR_OUT_OF_MEMORY);
        }
    }
    return finish(&block, address, result);
}

CUresult memory_alloc_async(cuMemAllocAsync_fn real, CUstream stream0, CUdeviceptr *address,
                            size_t bytes, CUstream stream)
{
    struct block block = {0};
    CUresult result = reserve_in_stream(&block, address, bytes, NULL, stream ? stream : stream0);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    return finish(&block, address, real(address, bytes, stream));
}

CUresult memory_alloc_from_pool(cuMemAllocFromPoolAsync_fn real, CUstream stream0,
                                CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                CUstream stream)
{
    struct block block = {0};
    CUresult result =
        reserve_in_stream(&block, pool ? address : NULL, bytes, pool, stream ? stream : stream0);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    return finish(&block, address, real(address, bytes, pool, stream));
}

CUresult memory_free(cuMemFree_v2_fn real, CUdeviceptr address)
{
    struct block block = book_take(address);
    CUresult result = real(address);
    book_close(&block, address, result == CUDA_SUCCESS);
    return result;
}

CUresult memory_free_async(cuMemFreeAsync_fn real, CUdeviceptr address, CUstream stream)
{
    struct block block = book_take(address);
    CUresult result = real(address, stream);
    book_close(&block, address, result == CUDA_SUCCESS);
    return result;
}

void memory_pool_created(CUmemoryPool pool, const CUmemPoolProps *props)
{
    bool on_device = props->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    pthread_mutex_lock(&session.lock);
    map_put(&pools, (struct map_entry){.key = (uintptr_t)pool,
                                       .tag = on_device ? props->location.id : NO_DEVICE});
    pthread_mutex_unlock(&session.lock);
}

void memory_show_total(size_t *bytes)
{
    uint64_t card_bytes = bytes ? *bytes : 0;
    for (int level = 0; bytes && level < session.levels; level++) {
        uint64_t quota_bytes = limits_quota_bytes(&session.limits[level], card_bytes);
        if (quota_bytes)
            *bytes = min_u64(*bytes, quota_bytes);
    }
}

void memory_show_info(size_t *free_bytes, size_t *total_bytes)
{
    memory_show_total(total_bytes);
    CUdevice ordinal = 0;
    if (!free_bytes || driver.cuCtxGetDevice(&ordinal) != CUDA_SUCCESS)
        return;
    struct device *device = device_get(ordinal);
    if (device)
        *free_bytes = min_u64(*free_bytes, book_room_bytes(device));
    else if (session.limited)
        *free_bytes = 0;
}

void memory_uncounted(enum uncounted way)
{
    static const char *const ways[] = {
        [UNCOUNTED_VIRTUAL] = ("virtual memory management (cuMemCreate, as in PyTorch's "
                            "expandable_segments)"),
        [UNCOUNTED_ARRAYS] = "CUDA arrays",
        [UNCOUNTED_GRAPHS] = "allocations inside CUDA graphs"};
    static atomic_bool reported[COUNT_OF(ways)];

    bool has_quota = false;
    for (int level = 0; level < session.levels; level++)
        has_quota |= session.limits[level].memory_bytes || session.limits[level].memory_ppm;
    if (has_quota && !atomic_exchange(&reported[way], true))
        log_line(LOG_WARN, "this program uses %s, which the memory quota does not count",
                 ways[way]);
}
