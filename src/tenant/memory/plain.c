#include "tenant/memory/plain.h"

#include "tenant/memory/audit.h"
#include "tenant/memory/home.h"
#include "tenant/memory/immovable.h"
#include "tenant/memory/room.h"

struct attempt {
    struct place place;
    bool managed;
    uint64_t reserved_bytes;
};

/* The driver clears the address when an allocation fails, and programs free it unchecked. */
static CUresult refuse(CUdeviceptr *address, CUresult result)
{
    if (address)
        *address = 0;
    return result;
}

/* A call that the driver is going to reject comes with no bytes, so that the program gets the
 * driver's answer. Should it succeed after all, `finish` holds it to the quota. */
static CUresult begin(struct attempt *attempt, uint64_t bytes)
{
    CUresult result = place_of(NULL, &attempt->place);
    struct device *device = attempt->place.device;
    if (!device)
        return result;
    audit(device, AUDIT_IF_DUE);
    attempt->reserved_bytes = align_up_u64(bytes, BLOCK_BYTES);
    struct request request = {device, attempt->reserved_bytes, .asked_bytes = bytes};
    return room_reserve(request) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

enum entry {
    ENTERED,
    OVER_QUOTA, /* the blocks are more than was reserved, and the rest does not fit */
    NO_HOST_MEMORY
};

static enum entry enter(struct attempt *attempt, CUdeviceptr address, uint64_t bytes)
{
    struct home *home = home_find(attempt->place.context);
    if (!home)
        return ENTERED;
    struct arena *arena = attempt->managed ? &home->managed : &home->plain;
    if (!arena_make_room(arena))
        return NO_HOST_MEMORY;
    struct charge added = arena_enter(arena, address, bytes);
    uint64_t more_bytes = excess_u64(added.bytes, attempt->reserved_bytes);
    if (!book_reserve(home->device, more_bytes)) {
        arena_take(address);
        return OVER_QUOTA;
    }
    attempt->reserved_bytes += more_bytes;
    book_add(added);
    return ENTERED;
}

static CUresult finish(struct attempt *attempt, CUdeviceptr *address, uint64_t bytes,
                       CUresult result)
{
    struct device *device = attempt->place.device;
    bool allocated = result == CUDA_SUCCESS && address && *address && bytes;
    if (!device) {
        if (!allocated || !place_was_missed())
            return result;
        driver.cuMemFree_v2(*address);
        return refuse(address, CUDA_ERROR_OUT_OF_MEMORY);
    }
    book_lock();
    enum entry entry = allocated ? enter(attempt, *address, bytes) : ENTERED;
    book_unreserve(device, attempt->reserved_bytes);
    book_unlock();
    if (entry == ENTERED)
        return result;
    driver.cuMemFree_v2(*address);
    if (entry == NO_HOST_MEMORY)
        return refuse(address, CUDA_ERROR_OUT_OF_MEMORY);
    return refuse(address, room_refuse((struct request){.device = device, .bytes = bytes}));
}

CUresult plain_alloc(cuMemAlloc_v2_fn real, CUdeviceptr *address, size_t bytes)
{
    struct attempt attempt = {0};
    CUresult result = begin(&attempt, address ? bytes : 0);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    return finish(&attempt, address, bytes, real(address, bytes));
}

CUresult plain_alloc_managed(cuMemAllocManaged_fn real, CUdeviceptr *address, size_t bytes,
                             unsigned flags)
{
    struct attempt attempt = {.managed = true};
    bool valid = address && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    CUresult result = begin(&attempt, valid ? bytes : 0);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    immovable_count(IMMOVABLE_MANAGED, 1);
    result = finish(&attempt, address, bytes, real(address, bytes, flags));
    immovable_count(IMMOVABLE_MANAGED, -1);
    return result;
}

/* The guess of the pitch wraps at huge sizes just as the driver's own arithmetic does. */
CUresult plain_alloc_pitch(cuMemAllocPitch_v2_fn real, CUdeviceptr *address, size_t *pitch,
                           size_t width, size_t height, unsigned element)
{
    struct attempt attempt = {0};
    bool valid = address && pitch && (element == 4 || element == 8 || element == 16);
    uint64_t usual_pitch = (width + ALIGNMENT_BYTES - 1) & ~(ALIGNMENT_BYTES - 1);
    CUresult result = begin(&attempt, valid ? usual_pitch * height : 0);
    if (result != CUDA_SUCCESS)
        return refuse(address, result);
    result = real(address, pitch, width, height, element);
    return finish(&attempt, address, result == CUDA_SUCCESS && pitch ? *pitch * height : 0, result);
}
