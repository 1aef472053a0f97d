#include "tenant/memory/plan.h"

#include "tenant/memory/arena.h"

#include <errno.h>
#include <stdlib.h>

/* More than any card has. */
#define MOST_BYTES (UINT64_C(1) << 42)

enum {
    MOST_NESTING = 64
};

struct reader {
    struct plan *plan;
    CUdevice ordinal;
    /* address → the last size, the device, and in the tag allocations less frees */
    struct map addresses;
    struct map chunks; /* those touched so far */
    uint64_t touched_bytes[PLAN_MOST_DEVICES];
    CUresult refusal;
};

uint64_t plan_kernel_stack_bytes(CUfunction function, CUkernel kernel, CUdevice ordinal)
{
    const CUfunction_attribute local = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
    int bytes = 0;
    /* Either field may hold a kernel's handle. */
    if (function && driver.cuFuncGetAttribute(&bytes, local, function) == CUDA_SUCCESS)
        return (uint64_t)max_i64(bytes, 0);
    kernel = function ? (CUkernel)function : kernel;
    if (kernel && driver.cuKernelGetAttribute)
        driver.cuKernelGetAttribute(&bytes, local, kernel, ordinal);
    return (uint64_t)max_i64(bytes, 0);
}

static void read_kernel(struct reader *reader, CUgraphNode node)
{
    CUDA_KERNEL_NODE_PARAMS_v2 params = {0};
    CUDA_KERNEL_NODE_PARAMS_v1 old = {0};
    if (driver.cuGraphKernelNodeGetParams_v2)
        driver.cuGraphKernelNodeGetParams_v2(node, &params);
    else if (driver.cuGraphKernelNodeGetParams(node, &old) == CUDA_SUCCESS)
        params.func = old.func;
    uint64_t bytes = plan_kernel_stack_bytes(params.func, params.kern, reader->ordinal);
    reader->plan->stack_bytes = max_u64(reader->plan->stack_bytes, bytes);
}

static void note(struct reader *reader, CUdeviceptr address, uint64_t bytes, struct device *device)
{
    const struct map_entry *found = map_get(&reader->addresses, address);
    struct map_entry entry = found ? *found : (struct map_entry){.key = address};
    entry.tag += device ? 1 : -1;
    if (device) {
        entry.pointer = device;
        entry.number = bytes;
    }
    if (address && !map_put(&reader->addresses, entry))
        reader->refusal = CUDA_ERROR_OUT_OF_MEMORY;
}

/* A tenant has accounts for no more devices than a plan has room for. */
static struct footprint *footprint_on(struct plan *plan, struct device *device)
{
    for (int i = 0; i < plan->footprint_count; i++) {
        if (plan->footprints[i].device == device)
            return &plan->footprints[i];
    }
    plan->footprints[plan->footprint_count].device = device;
    return &plan->footprints[plan->footprint_count++];
}

/* Whenever an allocation reaches past the chunks taken so far, the driver takes its whole size
 * again, in whole chunks. */
static bool back(struct reader *reader, struct device *device, CUdeviceptr address, uint64_t bytes)
{
    struct plan *plan = reader->plan;
    if (!plan->footprints)
        plan->footprints = calloc(PLAN_MOST_DEVICES, sizeof *plan->footprints);
    if (!plan->footprints)
        return false;
    struct footprint *footprint = footprint_on(plan, device);
    uint64_t *touched_bytes = &reader->touched_bytes[footprint - plan->footprints];
    bytes = min_u64(bytes, MOST_BYTES);
    for (uint64_t chunk = address / CHUNK_BYTES; chunk * CHUNK_BYTES < address + bytes; chunk++) {
        *touched_bytes += map_get(&reader->chunks, chunk + 1) ? 0 : CHUNK_BYTES;
        if (!map_put(&reader->chunks, (struct map_entry){.key = chunk + 1}))
            return false;
    }
    if (*touched_bytes > footprint->bytes)
        footprint->bytes += align_up_u64(bytes, CHUNK_BYTES);
    footprint->bytes = max_u64(footprint->bytes, *touched_bytes);
    return true;
}

static void read_allocation(struct reader *reader, CUgraphNode node)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {0};
    CUresult result = driver.cuGraphMemAllocNodeGetParams(node, &params);
    if (result != CUDA_SUCCESS) {
        reader->refusal = result;
    } else if (params.poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
        struct device *device = device_get(params.poolProps.location.id);
        if (!device)
            reader->refusal = device_refusal();
        else if (back(reader, device, params.dptr, params.bytesize))
            note(reader, params.dptr, params.bytesize, device);
        else
            reader->refusal = CUDA_ERROR_OUT_OF_MEMORY;
    }
}

static bool answered(struct reader *reader, CUresult result)
{
    if (driver_broke(result))
        reader->refusal = result;
    return result == CUDA_SUCCESS;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_NESTING
static void read_graph(struct reader *reader, CUgraph graph, int depth)
{
    size_t count = 0;
    if (!graph || depth > MOST_NESTING ||
        !answered(reader, driver.cuGraphGetNodes(graph, NULL, &count)) || count == 0)
        return;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    CUresult result =
        nodes ? driver.cuGraphGetNodes(graph, nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    reader->plan->nodes += count;
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_KERNEL;
        CUdeviceptr address = 0;
        CUgraph child = NULL;
        result = driver.cuGraphNodeGetType(nodes[i], &type);
        if (result != CUDA_SUCCESS)
            break;
        if (type == CU_GRAPH_NODE_TYPE_KERNEL)
            read_kernel(reader, nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            read_allocation(reader, nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE &&
                 answered(reader, driver.cuGraphMemFreeNodeGetParams(nodes[i], &address)))
            note(reader, address, 0, NULL);
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 answered(reader, driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child)))
            read_graph(reader, child, depth + 1);
    }
    if (result != CUDA_SUCCESS)
        reader->refusal = result;
    free(nodes);
}

/* The chunks that a device's kept allocations touch. */
static uint64_t kept_bytes(const struct map *addresses, const struct device *device,
                           struct span *scratch)
{
    size_t count = 0;
    size_t position = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(addresses, &position));) {
        if (entry->pointer == device && entry->tag > 0)
            scratch[count++] = (struct span){entry->key, entry->key + entry->number};
    }
    spans_sort(scratch, count);
    return spans_backed_bytes(scratch, count);
}

static bool sum_up(struct plan *plan, const struct map *addresses)
{
    struct span *scratch = calloc(addresses->count, sizeof *scratch);
    plan->effects = calloc(addresses->count, sizeof *plan->effects);
    bool ok = scratch && plan->effects;
    size_t position = 0;
    for (const struct map_entry *entry = NULL; ok && (entry = map_next(addresses, &position));) {
        if (entry->tag > 0)
            footprint_on(plan, entry->pointer)->kept_address = entry->key;
        if (entry->tag != 0)
            plan->effects[plan->effect_count++] =
                (struct effect){entry->key, entry->number, entry->tag > 0 ? entry->pointer : NULL};
    }
    for (int i = 0; ok && i < plan->footprint_count; i++) {
        struct footprint *footprint = &plan->footprints[i];
        footprint->kept_bytes = kept_bytes(addresses, footprint->device, scratch);
    }
    free(scratch);
    return ok;
}

CUresult plan_read(struct plan *plan, CUgraph graph, CUdevice ordinal)
{
    int saved_errno = errno;
    *plan = (struct plan){0};
    struct reader reader = {.plan = plan, .ordinal = ordinal};
    read_graph(&reader, graph, 0);
    if (reader.addresses.count && !sum_up(plan, &reader.addresses))
        reader.refusal = CUDA_ERROR_OUT_OF_MEMORY;
    map_clear(&reader.addresses);
    map_clear(&reader.chunks);
    if (reader.refusal != CUDA_SUCCESS)
        plan_free(plan);
    errno = saved_errno;
    return session_is_limited() ? reader.refusal : CUDA_SUCCESS;
}

void plan_free(struct plan *plan)
{
    free(plan->footprints);
    free(plan->effects);
    *plan = (struct plan){0};
}
