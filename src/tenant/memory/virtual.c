#include "tenant/memory/virtual.h"

#include "base/alloc.h"
#include "tenant/memory/arrays.h"
#include "tenant/memory/audit.h"
#include "tenant/memory/immovable.h"
#include "tenant/memory/room.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

/* Everything here is under session.lock. Where the host has no memory to note a reference, the
 * call is undone. A mapping into an array is not, and stays charged until the process ends. */
struct physical {
    struct charge charge; /* with no device and unseen, if it is imported or on the host */
    CUmemGenericAllocationHandle handle;
    int references; /* handles, ties, descriptors, and calls under way */
    int descriptors;
    bool exported, imported;
    bool aliased;   /* imported again under another handle */
    bool lingering; /* only descriptors hold it, and NVML no longer counts it as ours */
};

/* A mapping at an address, or in an array. */
struct tie {
    struct physical *physical;
    struct map *map;
    uint64_t key;
    uint64_t bytes;
    struct tie *next; /* of the same array, or of the same call */
};

static struct map handles;     /* → its physical, and how often it has yet to be released */
static struct map addresses;   /* → a tie */
static struct map tied_arrays; /* → the first of its ties */
static struct map descriptors; /* descriptor + 1 → a physical */
static int lingering_count;

static struct physical *physical_of(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_get(map, key);
    return entry ? entry->pointer : NULL;
}

static void set_lingering(struct physical *physical)
{
    bool lingering = physical->references > 0 && physical->references == physical->descriptors;
    if (lingering == physical->lingering)
        return;
    physical->lingering = lingering;
    lingering_count += lingering ? 1 : -1;
    struct charge charge = physical->charge;
    if (charge.device)
        book_of(charge.device)->exported_bytes += lingering ? charge.bytes : -charge.bytes;
}

static struct physical *hold(struct physical *physical)
{
    if (physical) {
        physical->references++;
        set_lingering(physical);
    }
    return physical;
}

static void drop(struct physical *physical)
{
    physical->references--;
    set_lingering(physical);
    if (physical->references > 0)
        return;
    struct map_entry entry;
    if (physical->aliased)
        map_take_all(&handles, physical);
    else if (physical_of(&handles, physical->handle) == physical)
        map_take(&handles, physical->handle, &entry);
    book_remove(physical->charge);
    if (physical->exported || physical->imported)
        immovable_count(physical->imported ? IMMOVABLE_IMPORTED : IMMOVABLE_EXPORTED, -1);
    free(physical);
}

/* Descriptors of the driver's all look alike, and a copy would keep the memory alive. So an
 * exported one is marked by naming the signal that it has by default, which nothing ever raises on
 * it. */
static bool mark_descriptor(int fd)
{
    int saved_errno = errno;
    bool marked = fcntl(fd, F_SETSIG, SIGIO) == 0;
    errno = saved_errno;
    return marked;
}

static bool is_marked(int fd)
{
    int saved_errno = errno;
    bool marked = fcntl(fd, F_GETSIG) == SIGIO;
    errno = saved_errno;
    return marked;
}

static void drop_descriptor(struct physical *physical)
{
    physical->descriptors--;
    drop(physical);
}

void virtual_refresh(void)
{
    size_t position = 0;
    for (const struct map_entry *entry = NULL;
         lingering_count > 0 && (entry = map_next(&descriptors, &position));) {
        struct physical *physical = entry->pointer;
        if (physical->lingering && !is_marked((int)(entry->key - 1))) {
            map_take_visited(&descriptors, &position);
            drop_descriptor(physical);
        }
    }
}

/* The driver gives out handles again, so whatever this one stood for before is forgotten. */
static void name(CUmemGenericAllocationHandle handle, struct physical *physical)
{
    struct map_entry stale;
    map_take(&handles, handle, &stale);
    if (handle && hold(physical))
        map_put(&handles, (struct map_entry){.key = handle, .number = 1, .pointer = physical});
}

/* It is followed only to know how long it is shared. */
static struct physical *new_uncharged(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = alloc_zeroed(1, sizeof *physical);
    if (physical)
        *physical = (struct physical){.charge.unseen = true, .handle = handle};
    return physical;
}

static CUresult reserve(struct charge *charge, const CUmemAllocationProp *prop, bool valid)
{
    if (prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE || device_is_absent(prop->location.id))
        return CUDA_SUCCESS;
    charge->device = device_get(prop->location.id);
    if (!charge->device)
        return device_refusal();
    audit(charge->device, AUDIT_IF_DUE);
    return room_reserve(
               (struct request){.device = charge->device, .bytes = valid ? charge->bytes : 0})
               ? CUDA_SUCCESS
               : CUDA_ERROR_OUT_OF_MEMORY;
}

/* A call that looks invalid reserves nothing, so that the program gets the driver's answer. */
CUresult virtual_create(cuMemCreate_fn real, CUmemGenericAllocationHandle *handle, size_t bytes,
                        const CUmemAllocationProp *prop, unsigned long long flags)
{
    if (!handle || !prop)
        return real(handle, bytes, prop, flags);
    struct charge charge = {.kind = MEMORY_ALLOCATIONS, .bytes = bytes};
    bool valid =
        bytes % BLOCK_BYTES == 0 && flags == 0 && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED;
    CUresult result = reserve(&charge, prop, valid);
    if (result != CUDA_SUCCESS)
        return result;
    result = real(handle, bytes, prop, flags);

    book_lock();
    bool made = result == CUDA_SUCCESS && charge.device;
    bool reserved = charge.device && (valid || (made && book_reserve(charge.device, bytes)));
    struct physical *physical =
        made && reserved && map_make_room(&handles, 1) ? alloc_zeroed(1, sizeof *physical) : NULL;
    if (physical)
        *physical = (struct physical){.charge = charge, .handle = *handle};
    if (result == CUDA_SUCCESS)
        name(*handle, charge.device ? physical : new_uncharged(*handle));
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): no handle is 0, so it has a name
    if (physical)
        book_add(charge);
    if (reserved)
        book_unreserve(charge.device, bytes);
    book_unlock();
    if (!made || physical)
        return result;
    // NOLINTEND(clang-analyzer-unix.Malloc)
    driver.cuMemRelease(*handle);
    return reserved ? CUDA_ERROR_OUT_OF_MEMORY
                    : room_refuse((struct request){.device = charge.device, .bytes = bytes});
}

static struct physical *count_handle(CUmemGenericAllocationHandle handle, int change)
{
    const struct map_entry *found = map_get(&handles, handle);
    if (!found || (change < 0 && found->number == 0))
        return NULL;
    found = map_adjust(&handles, handle, change);
    return found->pointer;
}

void virtual_retained(CUmemGenericAllocationHandle handle)
{
    book_lock();
    hold(count_handle(handle, 1));
    book_unlock();
}

CUresult virtual_release(cuMemRelease_fn real, CUmemGenericAllocationHandle handle)
{
    book_lock();
    struct physical *physical = count_handle(handle, -1);
    if (physical)
        book_begin_freeing(physical->charge);
    book_unlock();
    CUresult result = real(handle);
    if (!physical)
        return result;

    book_lock();
    book_end_freeing(physical->charge);
    if (result == CUDA_SUCCESS)
        drop(physical);
    else
        count_handle(handle, 1);
    virtual_refresh();
    book_unlock();
    return result;
}

static void put(struct tie *tie)
{
    const struct map_entry *first = map_get(tie->map, tie->key);
    tie->next = first ? first->pointer : NULL;
    if (!map_put(tie->map, (struct map_entry){.key = tie->key, .pointer = tie}))
        free(tie);
}

/* Takes over a reference, unless it fails. */
static bool add_tie(struct map *map, uint64_t key, uint64_t bytes, struct physical *physical)
{
    struct tie *tie = key && map_make_room(map, 1) ? alloc_zeroed(1, sizeof *tie) : NULL;
    if (!tie)
        return false;
    *tie = (struct tie){physical, map, key, bytes, NULL};
    put(tie);
    return true;
}

/* The handle may be released by another thread as soon as the driver has mapped it. */
CUresult virtual_map(cuMemMap_fn real, CUdeviceptr address, size_t bytes, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    book_lock();
    struct physical *physical = hold(physical_of(&handles, handle));
    book_unlock();
    CUresult result = real(address, bytes, offset, handle, flags);
    if (!physical)
        return result;
    book_lock();
    bool tied = result == CUDA_SUCCESS && add_tie(&addresses, address, bytes, physical);
    book_unlock();
    if (tied || (result == CUDA_SUCCESS && driver.cuMemUnmap(address, bytes) != CUDA_SUCCESS))
        return result;
    book_lock();
    drop(physical);
    book_unlock();
    return result == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : result;
}

static void collect(struct virtual_ties *ties, struct tie *tie)
{
    while (tie) {
        struct tie *next = tie->next;
        book_begin_freeing(tie->physical->charge);
        tie->next = ties->first;
        ties->first = tie;
        tie = next;
    }
}

struct virtual_ties virtual_take_ties(const void *array)
{
    struct virtual_ties ties = {0};
    struct map_entry entry;
    if (map_take(&tied_arrays, (uintptr_t)array, &entry))
        collect(&ties, entry.pointer);
    return ties;
}

void virtual_finish_ties(struct virtual_ties *ties, bool undone)
{
    while (ties->first) {
        struct tie *tie = ties->first;
        ties->first = tie->next;
        book_end_freeing(tie->physical->charge);
        if (undone) {
            drop(tie->physical);
            free(tie);
        } else {
            put(tie);
        }
    }
    virtual_refresh();
}

/* A range may hold any number of whole mappings, with gaps between them. */
static struct virtual_ties take_range(CUdeviceptr address, uint64_t bytes)
{
    struct virtual_ties ties = {0};
    struct map_entry taken;
    uint64_t passed_bytes = 0;
    while (passed_bytes < bytes && map_take(&addresses, address + passed_bytes, &taken)) {
        passed_bytes += ((struct tie *)taken.pointer)->bytes;
        collect(&ties, taken.pointer);
    }
    size_t position = 0;
    for (const struct map_entry *entry = NULL;
         passed_bytes < bytes && (entry = map_next(&addresses, &position));) {
        if (entry->key - address < bytes) {
            collect(&ties, entry->pointer);
            map_take_visited(&addresses, &position);
        }
    }
    return ties;
}

CUresult virtual_unmap(cuMemUnmap_fn real, CUdeviceptr address, size_t bytes)
{
    book_lock();
    struct virtual_ties ties = take_range(address, bytes);
    book_unlock();
    CUresult result = real(address, bytes);
    book_lock();
    virtual_finish_ties(&ties, result == CUDA_SUCCESS);
    book_unlock();
    return result;
}

static bool is_tied(const void *array, const struct physical *physical)
{
    const struct map_entry *first = map_get(&tied_arrays, (uintptr_t)array);
    const struct tie *tie = first ? first->pointer : NULL;
    while (tie && tie->physical != physical)
        tie = tie->next;
    return tie != NULL;
}

/* We do not follow a sparse array's tiles, so it holds whatever was ever mapped into it. */
void virtual_mapped_arrays(const CUarrayMapInfo *list, unsigned count)
{
    book_lock();
    for (unsigned i = 0; list && i < count; i++) {
        const void *array = list[i].resource.array;
        struct physical *physical = list[i].memOperationType == CU_MEM_OPERATION_TYPE_MAP
                                        ? hold(physical_of(&handles, list[i].memHandle.memHandle))
                                        : NULL;
        if (arrays_is_deferred(array)) {
            struct virtual_ties replaced = virtual_take_ties(array);
            virtual_finish_ties(&replaced, true);
        }
        if (physical && is_tied(array, physical))
            drop(physical);
        else if (physical)
            add_tie(&tied_arrays, (uintptr_t)array, 0, physical);
    }
    book_unlock();
}

static void add_descriptor(int fd, CUmemGenericAllocationHandle handle)
{
    struct map_entry entry = {.key = (uint64_t)fd + 1};
    if (map_take(&descriptors, entry.key, &entry))
        drop_descriptor(entry.pointer);
    struct physical *physical = physical_of(&handles, handle);
    entry.pointer = physical;
    if (physical && mark_descriptor(fd) && map_put(&descriptors, entry)) {
        physical->descriptors++;
        hold(physical);
    }
}

void virtual_exported(CUmemGenericAllocationHandle handle, const void *out,
                      CUmemAllocationHandleType type)
{
    immovable_count(IMMOVABLE_EXPORTED, 1);
    book_lock();
    if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        add_descriptor(*(const int *)out, handle);
    struct physical *physical = physical_of(&handles, handle);
    if (physical && (physical->exported || physical->imported))
        immovable_count(IMMOVABLE_EXPORTED, -1);
    else if (physical)
        physical->exported = true;
    book_unlock();
}

/* Memory that comes back to the process that exported it stays one charge. */
void virtual_imported(CUmemGenericAllocationHandle handle, const void *shared,
                      CUmemAllocationHandleType type)
{
    int fd = (int)(intptr_t)shared;
    immovable_count(IMMOVABLE_IMPORTED, 1);
    book_lock();
    struct physical *physical = type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
                                    ? physical_of(&descriptors, (uint64_t)fd + 1)
                                    : NULL;
    if (physical && !is_marked(fd))
        physical = NULL;
    /* Another process's memory may come under one handle each time. */
    struct physical *known = physical_of(&handles, handle);
    if (!physical && known && known->imported && map_get(&handles, handle)->number > 0)
        physical = known;
    if (physical) {
        physical->aliased = true;
        immovable_count(IMMOVABLE_IMPORTED, -1);
    } else if ((physical = new_uncharged(handle))) {
        physical->imported = true;
    }
    if (physical && physical_of(&handles, handle) == physical)
        hold(count_handle(handle, 1));
    else
        name(handle, physical);
    book_unlock(); // NOLINT(clang-analyzer-unix.Malloc): no handle is 0, so it has a name
}
