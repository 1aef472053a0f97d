/* Allocations of a context's own, and from pools. */
#include "model.h"

enum {
    FORMAT_FLOAT = 0x20
};

static bool keep(struct worker *worker, enum kind kind, CUdeviceptr address, uint64_t bytes)
{
    stock_put((struct item){kind, worker->site, .number = address, .bytes = bytes});
    return true;
}

static bool allocate(struct worker *worker, uint64_t bytes)
{
    CUdeviceptr address = 0;
    return GRANTED(cuMemAlloc_v2(&address, bytes)) && keep(worker, PLAIN, address, bytes);
}

bool take_plain(struct worker *worker)
{
    return allocate(worker, some_bytes(worker));
}

bool take_small(struct worker *worker)
{
    return allocate(worker, 1 + below(worker, MIB_BYTES >> below(worker, 8)));
}

bool take_pitched(struct worker *worker)
{
    CUdeviceptr address = 0;
    size_t pitch = 0;
    size_t width = 1 + below(worker, 2000);
    size_t height = 1 + below(worker, 50000);
    return GRANTED(cuMemAllocPitch_v2(&address, &pitch, width, height, 4)) &&
           keep(worker, PLAIN, address, pitch * height);
}

bool take_managed(struct worker *worker)
{
    CUdeviceptr address = 0;
    uint64_t bytes = 1 + (some_bytes(worker) / 4);
    return GRANTED(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL)) &&
           keep(worker, MANAGED, address, bytes);
}

static CUDA_ARRAY3D_DESCRIPTOR some_shape(struct worker *worker)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Format = FORMAT_FLOAT, .NumChannels = 1};
    uint64_t side = UINT64_C(64) << below(worker, 7);
    shape.Width = 1 + below(worker, side);
    shape.Height = 1 + below(worker, side);
    shape.Depth = side <= 512 ? below(worker, 64) : 0;
    return shape;
}

bool take_array(struct worker *worker)
{
    CUarray array = NULL;
    CUDA_ARRAY3D_DESCRIPTOR shape = some_shape(worker);
    CUDA_ARRAY_DESCRIPTOR flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
    if (!(shape.Depth ? GRANTED(cuArray3DCreate_v2(&array, &shape))
                      : GRANTED(cuArrayCreate_v2(&array, &flat))))
        return false;
    stock_put((struct item){ARRAY, worker->site, .handle = array});
    return true;
}

bool take_mipmap(struct worker *worker)
{
    CUmipmappedArray mipmap = NULL;
    CUDA_ARRAY3D_DESCRIPTOR shape = some_shape(worker);
    if (!GRANTED(cuMipmappedArrayCreate(&mipmap, &shape, 1 + (unsigned)below(worker, 12))))
        return false;
    stock_put((struct item){MIPMAP, worker->site, .handle = mipmap});
    return true;
}

bool take_async(struct worker *worker)
{
    CUdeviceptr address = 0;
    uint64_t bytes = some_bytes(worker);
    return GRANTED(cuMemAllocAsync(&address, bytes, some_stream(worker))) &&
           keep(worker, POOLED, address, bytes);
}

bool make_pool(struct worker *worker)
{
    CUmemoryPool pool = NULL;
    CUmemPoolProps props = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->site->device}};
    if (!GRANTED(cuMemPoolCreate(&pool, &props)))
        return false;
    stock_put((struct item){POOL, worker->site, .handle = pool});
    return true;
}

/* The pool may be on another card than the stream. */
bool take_from_pool(struct worker *worker)
{
    struct item pool;
    if (!stock_take(worker, POOL, &pool))
        return false;
    CUdeviceptr address = 0;
    uint64_t bytes = some_bytes(worker);
    bool granted =
        GRANTED(cuMemAllocFromPoolAsync(&address, bytes, pool.handle, some_stream(worker)));
    if (granted)
        stock_put((struct item){POOLED, pool.site, .number = address, .bytes = bytes});
    stock_put(pool);
    return granted;
}

bool tune_pool(struct worker *worker)
{
    static const uint64_t sizes[] = {0, 64 * MIB_BYTES, UINT64_MAX};
    uint64_t bytes = sizes[below(worker, COUNT_OF(sizes))];
    struct item item;
    bool is_explicit = below(worker, 2) && stock_take(worker, POOL, &item);
    CUmemoryPool pool = is_explicit ? item.handle : NULL;
    if (!is_explicit)
        MUST(cuDeviceGetDefaultMemPool(&pool, worker->site->device));
    if (below(worker, 2))
        MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
    else
        MUST(cuMemPoolTrimTo(pool, bytes));
    if (is_explicit)
        stock_put(item);
    return true;
}

void free_address(struct worker *worker, CUdeviceptr address)
{
    CUstream stream = some_stream(worker);
    if (below(worker, 3))
        MUST(cuMemFreeAsync(address, stream));
    else
        MUST(cuMemFree_v2(address));
}
