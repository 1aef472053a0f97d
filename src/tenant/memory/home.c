#include "tenant/memory/home.h"

#include "base/alloc.h"
#include "base/log.h"
#include "tenant/context.h"
#include "tenant/memory/immovable.h"

#include <stdlib.h>

static struct home *homes;

struct home *home_find(CUcontext handle)
{
    struct home *home = homes;
    while (home && home->handle != handle)
        home = home->next;
    return home;
}

int home_count_on(const struct device *device, CUcontext *any)
{
    int count = 0;
    for (const struct home *home = homes; home; home = home->next) {
        if (home->device == device) {
            *any = home->handle;
            count++;
        }
    }
    return count;
}

static struct device *device_of_home(CUcontext handle)
{
    book_lock();
    const struct home *home = home_find(handle);
    struct device *device = home ? home->device : NULL;
    book_unlock();
    return device;
}

static bool settle_in(CUcontext handle, struct device *device)
{
    context_watch(handle, device);
    book_lock();
    struct home *home = home_find(handle);
    if (!home && (home = alloc_zeroed(1, sizeof *home))) {
        struct arena arena = {.backing = {.device = device, .kind = MEMORY_ALLOCATIONS},
                              .unit_bytes = BLOCK_BYTES,
                              .charged = true};
        *home = (struct home){.handle = handle,
                              .device = device,
                              .plain = arena,
                              .managed = arena,
                              .stack_bytes = FIRST_STACK_BYTES,
                              .next = homes};
        home->managed.backing.unseen = true;
        homes = home;
    }
    book_unlock();
    return home != NULL;
}

static CUresult without_place(CUresult cause)
{
    return driver_broke(cause) && place_was_missed() ? cause : CUDA_SUCCESS;
}

CUresult place_of(CUcontext context, struct place *place)
{
    *place = (struct place){.context = context};
    CUresult result = context ? CUDA_SUCCESS : driver.cuCtxGetCurrent(&place->context);
    if (result != CUDA_SUCCESS || !place->context)
        return without_place(result);
    place->device = device_of_home(place->context);
    if (place->device)
        return CUDA_SUCCESS;
    CUdevice ordinal = 0;
    unsigned version = 0;
    /* A context that was reset can still be current, and still names its device. */
    result = driver.cuCtxGetApiVersion(place->context, &version);
    if (result == CUDA_SUCCESS)
        result = device_of_context(place->context, &ordinal);
    if (result != CUDA_SUCCESS)
        return without_place(result);

    struct device *device = device_get(ordinal);
    if (!device)
        return device_refusal();
    if (!settle_in(place->context, device))
        return session_has_quota() ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    place->device = device;
    return CUDA_SUCCESS;
}

bool place_was_missed(void)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (session_has_quota() && !atomic_flag_test_and_set(&reported))
        log_line(LOG_WARN, "refused an allocation: the driver did not name its device");
    return session_has_quota();
}

void home_set_heap(struct home *home, uint64_t bytes)
{
    struct charge heap = {.device = home->device, .kind = MEMORY_CONTEXTS, .unseen = true};
    heap.bytes = excess_u64(bytes, home->heap_bytes);
    book_add(heap);
    heap.bytes = excess_u64(home->heap_bytes, bytes);
    book_remove(heap);
    home->heap_bytes = bytes;
}

void home_end(CUcontext handle)
{
    immovable_forget_in(handle);
    struct home **link = &homes;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    struct home *home = *link;
    if (!home)
        return;
    *link = home->next;

    struct device *device = home->device;
    arena_close(&home->plain);
    arena_close(&home->managed);
    home_set_heap(home, 0);
    uint64_t left_bytes = excess_u64(book_of(device)->measured_bytes, home->measured_bytes);
    book_set_measured(device, home_count_on(device, &handle) ? left_bytes : 0);
    free(home);
}
