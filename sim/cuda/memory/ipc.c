#include "cuda/memory/ipc.h"

#include "cuda/memory/allocation.h"
#include "machine/machine.h"

#include <stdlib.h>
#include <string.h>

enum {
    LAZY_PEER_ACCESS = 1
};

struct ticket {
    struct share_name share; /* of the whole block */
    uint64_t offset;
    int64_t slot;
};

/* A block that this process has open. */
struct import {
    struct import *next;
    struct share_name share;
    struct space space;
    int references;
};

static struct import *imports;

CUresult ipc_export(CUipcMemHandle *handle, CUdeviceptr address)
{
    const struct allocation *found = allocation_at(address);
    if (!handle || !found || found->kind != MEMORY_PLAIN)
        return CUDA_ERROR_INVALID_VALUE;
    struct block *block = found->piece.block;
    if (!block->share.generation && !share_create(block->card, block->space.bytes, &block->share))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct ticket ticket = {block->share, found->address - block->space.start, own_slot};
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

static void destroy_import(struct allocation *allocation)
{
    struct import *import = allocation->source;
    struct import **link = &imports;
    while (*link != import)
        link = &(*link)->next;
    *link = import->next;
    share_set_hold(&import->share, HOLD_NONE);
    space_release(&import->space);
    free(import);
}

static struct import *new_import(struct share_name share)
{
    struct context *context = context_current();
    struct import *import = must_allocate(sizeof *import);
    *import = (struct import){imports, share, space_on_device(share.bytes, BLOCK_BYTES), 0};
    allocation_add((struct allocation){.kind = MEMORY_OPENED,
                                       .address = import->space.start,
                                       .storage = storage_new(share.bytes),
                                       .device = context->device,
                                       .owner = context,
                                       .source = import,
                                       .destroy = destroy_import});
    return imports = import;
}

CUresult ipc_open(CUdeviceptr *address, const CUipcMemHandle *handle, unsigned flags)
{
    struct ticket ticket;
    memcpy(&ticket, handle, sizeof ticket);
    if (!address || flags > LAZY_PEER_ACCESS || ticket.offset >= ticket.share.bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (ticket.slot == own_slot)
        return CUDA_ERROR_INVALID_CONTEXT;
    struct import *import = imports;
    while (import && memcmp(&import->share, &ticket.share, sizeof ticket.share) != 0)
        import = import->next;
    if (!import && !share_join(&ticket.share))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!import)
        import = new_import(ticket.share);
    import->references++;
    *address = import->space.start + ticket.offset;
    return CUDA_SUCCESS;
}

CUresult ipc_close(CUdeviceptr address)
{
    struct allocation *found = allocation_at(address);
    if (!found || found->kind != MEMORY_OPENED)
        return CUDA_ERROR_INVALID_VALUE;
    struct import *import = found->source;
    if (--import->references == 0)
        allocation_remove(found);
    return CUDA_SUCCESS;
}
