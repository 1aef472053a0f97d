/* Taking and giving back device memory. */
#include "puppet.h"

#include "base/units.h"
#include "driver/cuda_memory_types.h"

#include <stdatomic.h>
#include <string.h>

enum {
    PINNED_ALLOCATION = 1,
    /* No multiple of any pitch, so each row is padded to ROW_PITCH_BYTES. */
    ROW_BYTES = 4000,
    ROW_PITCH_BYTES = 4096,
    TRADERS = 8,
    STALLS = 4
};

static CUmemLocation this_device(void)
{
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, client.device};
}

static CUmemoryPool default_pool(CUdevice device)
{
    CUmemoryPool pool = NULL;
    CHECK(cu.cuDeviceGetDefaultMemPool(&pool, device));
    return pool;
}

static CUresult allocate_as(const char *kind, CUdeviceptr *address, size_t bytes)
{
    size_t pitch = 0;
    CUmemoryPool pool = NULL;
    if (strcmp(kind, "plain") == 0)
        return cu.cuMemAlloc(address, bytes);
    if (strcmp(kind, "pitched") == 0)
        return cu.cuMemAllocPitch(address, &pitch, ROW_BYTES, bytes / ROW_PITCH_BYTES, 4);
    if (strcmp(kind, "managed") == 0)
        return cu.cuMemAllocManaged(address, bytes, CLIENT_ATTACH_GLOBAL);
    if (strcmp(kind, "async") == 0)
        return cu.cuMemAllocAsync(address, bytes, main_stream);
    if (strcmp(kind, "async-per-thread") == 0)
        return ((CUresult(*)(CUdeviceptr *, size_t, CUstream))driver_symbol(
            "cuMemAllocAsync_ptsz"))(address, bytes, NULL);
    if (strcmp(kind, "default-pool") == 0) {
        pool = default_pool(client.device);
    } else {
        require(strcmp(kind, "own-pool") == 0, "no such kind of allocation");
        CUmemPoolProps props = {.allocType = PINNED_ALLOCATION, .location = this_device()};
        CHECK(cu.cuMemPoolCreate(&pool, &props));
    }
    return cu.cuMemAllocFromPoolAsync(address, bytes, pool, main_stream);
}

/* KIND BYTES -> result, address (1 if the call left it alone) */
static void allocate(void)
{
    const char *kind = next_word();
    CUdeviceptr address = 1;
    answer(allocate_as(kind, &address, (size_t)next_number()));
    answer((int64_t)address);
}

/* ORDINAL BYTES -> result of taking from that device's pool, on this device's stream */
static void allocate_from_device(void)
{
    CUmemoryPool pool = default_pool((CUdevice)next_number());
    CUdeviceptr address = 0;
    answer(cu.cuMemAllocFromPoolAsync(&address, (size_t)next_number(), pool, main_stream));
}

/* ADDRESS -> result */
static void free_now(void)
{
    answer(cu.cuMemFree((CUdeviceptr)next_number()));
}

/* ADDRESS -> result */
static void free_async(void)
{
    answer(cu.cuMemFreeAsync((CUdeviceptr)next_number(), main_stream));
}

/* Makes the default pool keep what is freed, as frameworks do. */
static void hoard(void)
{
    CUresult (*set)(CUmemoryPool, int, void *) = driver_symbol("cuMemPoolSetAttribute");
    uint64_t bytes = UINT64_MAX;
    CHECK(set(default_pool(client.device), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
}

/* Makes the default pool give back all that it can. */
static void trim(void)
{
    CUresult (*trim_to)(CUmemoryPool, size_t) = driver_symbol("cuMemPoolTrimTo");
    CHECK(trim_to(default_pool(client.device), 0));
}

/* -> free and total by cuMemGetInfo, total by cuDeviceTotalMem */
static void memory_info(void)
{
    size_t bytes[3] = {0};
    CHECK(cu.cuMemGetInfo(&bytes[0], &bytes[1]));
    CHECK(cu.cuDeviceTotalMem(&bytes[2], client.device));
    for (size_t i = 0; i < COUNT_OF(bytes); i++)
        answer((int64_t)bytes[i]);
}

static _Atomic CUdeviceptr stalls[STALLS];
static int64_t trade_rounds;

static void trade_blocks(void)
{
    for (int64_t round = 0; round < trade_rounds; round++) {
        CUdeviceptr block = 0;
        CHECK(cu.cuMemAllocAsync(&block, (size_t)(1 + (round % 7)) << 12, main_stream));
        block = atomic_exchange(&stalls[round % STALLS], block);
        if (block)
            CHECK(cu.cuMemFreeAsync(block, main_stream));
    }
}

/* ROUNDS: threads allocate, swap blocks with one another and free what they got. */
static void trade(void)
{
    pthread_t threads[TRADERS];
    trade_rounds = next_number();
    for (size_t i = 0; i < TRADERS; i++)
        threads[i] = start_thread(trade_blocks);
    for (size_t i = 0; i < TRADERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < STALLS; i++)
        CHECK(cu.cuMemFreeAsync(atomic_exchange(&stalls[i], 0), main_stream));
    CHECK(cu.cuStreamSynchronize(main_stream));
}

CUarray new_array(size_t width_bytes, size_t height)
{
    struct {
        size_t width, height;
        unsigned format, channels;
    } shape = {width_bytes, height, .format = 1, .channels = 1};
    CUarray array = NULL;
    CHECK(
        ((CUresult(*)(CUarray *, const void *))driver_symbol("cuArrayCreate_v2"))(&array, &shape));
    return array;
}

const Command memory_commands[] = {{"allocate", allocate},
                                   {"allocate_from_device", allocate_from_device},
                                   {"free", free_now},
                                   {"free_async", free_async},
                                   {"memory_info", memory_info},
                                   {"trade", trade},
                                   {"hoard", hoard},
                                   {"trim", trim},
                                   {0}};
