/* An exported descriptor is one end of a socket pair. A message that is never consumed names the
 * memory, and the other end hangs up when the last copy is closed, in whatever process. */
#include "cuda/memory/physical.h"

#include "cuda/device.h"
#include "cuda/memory/pool.h"
#include "machine/machine.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    USAGE_BYTE = 2, /* in allocFlags */
    USAGE_TILE_POOL = 1
};

struct message {
    struct share_name share;
    CUmemAllocationProp prop;
    uint64_t bytes;
};

static struct physical *shared;

static struct physical *new_physical(const CUmemAllocationProp *prop, uint64_t bytes, int card)
{
    struct physical *physical = must_allocate(sizeof *physical);
    physical->prop = *prop;
    physical->bytes = bytes;
    physical->card = card;
    physical->on_host = prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    physical->for_tiles = prop->allocFlags[USAGE_BYTE] & USAGE_TILE_POOL;
    physical->storage = storage_new(bytes);
    return physical;
}

static void forget_closed_descriptors(struct physical *physical)
{
    for (size_t i = physical->watch_count; i-- > 0;) {
        if (poll(&(struct pollfd){.fd = physical->watches[i]}, 1, 0) > 0) {
            close(physical->watches[i]);
            physical->watches[i] = physical->watches[--physical->watch_count];
        }
    }
}

/* For memory that has no handle. */
static void let_go(struct physical *physical)
{
    if (physical->charged)
        machine_return_bytes(physical->card, physical->bytes);
    physical->charged = false;
    forget_closed_descriptors(physical);
    share_set_hold(&physical->share, physical->watch_count ? HOLD_DESCRIPTOR : HOLD_NONE);
    if (physical->watch_count)
        return;
    if (physical->share.generation) {
        struct physical **link = &shared;
        while (*link != physical)
            link = &(*link)->next;
        *link = physical->next;
    }
    storage_drop(physical->storage);
    free(physical->watches);
    free(physical);
}

void physical_check_descriptors(void)
{
    struct physical *next = NULL;
    for (struct physical *physical = shared; physical; physical = next) {
        next = physical->next;
        if (physical->handle_count == 0)
            let_go(physical);
    }
}

static CUmemGenericAllocationHandle new_handle(struct physical *physical)
{
    struct physical_handle *memory = object_new(HANDLE_PHYSICAL, sizeof *memory, NULL, NULL);
    memory->physical = physical;
    memory->references = 1;
    physical->handle_count++;
    return (uintptr_t)memory->object.handle;
}

static void delete_if_unused(struct physical_handle *memory)
{
    if (memory->references || memory->mappings)
        return;
    if (--memory->physical->handle_count == 0)
        let_go(memory->physical);
    object_delete(memory);
}

CUresult physical_find(CUmemGenericAllocationHandle handle, struct physical_handle **memory)
{
    *memory = object_find(HANDLE_PHYSICAL, as_pointer(handle));
    return *memory && (*memory)->references ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

void physical_add_mapping(struct physical_handle *memory)
{
    memory->mappings++;
}

void physical_drop_mapping(struct physical_handle *memory)
{
    memory->mappings--;
    delete_if_unused(memory);
}

static CUresult check_properties(const CUmemAllocationProp *prop)
{
    if (!prop || prop->type != CU_MEM_ALLOCATION_TYPE_PINNED || !prop->location.type ||
        (unsigned)prop->location.type > LAST_HOST_LOCATION)
        return CUDA_ERROR_INVALID_VALUE;
    bool on_device = prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    return on_device ? device_check(prop->location.id) : CUDA_SUCCESS;
}

CUresult physical_granularity(size_t *bytes, const CUmemAllocationProp *prop)
{
    return prop ? ANSWER(bytes, BLOCK_BYTES) : CUDA_ERROR_INVALID_VALUE;
}

CUresult physical_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                         const CUmemAllocationProp *prop, unsigned long long flags)
{
    if (!handle || flags || bytes == 0 || bytes % BLOCK_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(check_properties(prop));
    bool on_device = prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    int card = device_card(on_device ? prop->location.id : 0);
    if (on_device ? !pool_take_card_bytes(card, bytes) : bytes > 4 * settings.model->total_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct physical *physical = new_physical(prop, bytes, card);
    physical->charged = on_device;
    *handle = new_handle(physical);
    return CUDA_SUCCESS;
}

CUresult physical_release(CUmemGenericAllocationHandle handle)
{
    struct physical_handle *memory = NULL;
    TRY(physical_find(handle, &memory));
    memory->references--;
    delete_if_unused(memory);
    return CUDA_SUCCESS;
}

CUresult physical_properties(CUmemAllocationProp *prop, CUmemGenericAllocationHandle handle)
{
    struct physical_handle *memory = NULL;
    TRY(physical_find(handle, &memory));
    return ANSWER(prop, memory->physical->prop);
}

static void add_shared(struct physical *physical, struct share_name share)
{
    physical->share = share;
    physical->next = shared;
    shared = physical;
}

CUresult physical_export(void *descriptor, CUmemGenericAllocationHandle handle, unsigned type,
                         unsigned long long flags)
{
    struct physical_handle *memory = NULL;
    TRY(physical_find(handle, &memory));
    struct physical *physical = memory->physical;
    if (!descriptor || flags || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        !(physical->prop.requestedHandleTypes & type))
        return CUDA_ERROR_INVALID_VALUE;
    struct message message = {physical->share, physical->prop, physical->bytes};
    if (!message.share.generation) {
        if (!share_create(physical->card, physical->on_host ? 0 : physical->bytes, &message.share))
            return CUDA_ERROR_OUT_OF_MEMORY;
        add_shared(physical, message.share);
    }
    int ends[2];
    forget_closed_descriptors(physical);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    physical->watches = must_grow(physical->watches, physical->watch_count, sizeof(int));
    physical->watches[physical->watch_count++] = ends[0];
    if (send(ends[0], &message, sizeof message, MSG_NOSIGNAL) < 0) {
        close(ends[1]);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    memcpy(descriptor, &ends[1], sizeof(int));
    return CUDA_SUCCESS;
}

static CUresult join(struct message *message, struct physical **physical)
{
    if (message->prop.location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        TRY(device_of_card((int)message->share.card, &message->prop.location.id));
    if (!share_join(&message->share))
        return CUDA_ERROR_INVALID_VALUE;
    *physical = new_physical(&message->prop, message->bytes, (int)message->share.card);
    add_shared(*physical, message->share);
    return CUDA_SUCCESS;
}

CUresult physical_import(CUmemGenericAllocationHandle *handle, void *descriptor, unsigned type)
{
    struct message message;
    if (!handle || type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        recv((int)(intptr_t)descriptor, &message, sizeof message, MSG_PEEK | MSG_DONTWAIT) !=
            sizeof message)
        return CUDA_ERROR_INVALID_VALUE;
    struct physical *physical = shared;
    while (physical && memcmp(&physical->share, &message.share, sizeof message.share) != 0)
        physical = physical->next;
    if (!physical)
        TRY(join(&message, &physical));
    else if (physical->handle_count == 0)
        share_set_hold(&physical->share, HOLD_IMPORTER);
    *handle = new_handle(physical);
    return CUDA_SUCCESS;
}
