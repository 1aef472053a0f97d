/* Graphs that allocate. Some leave their last allocation for the program to free. */
#include "model.h"

static bool instantiate(struct worker *worker, CUgraph graph, CUdeviceptr kept_address)
{
    CUgraphExec exec = NULL;
    bool made = GRANTED(
        cuGraphInstantiateWithFlags(&exec, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    MUST(cuGraphDestroy(graph));
    if (made)
        stock_put((struct item){GRAPH, worker->site, .handle = exec, .number = kept_address});
    return made;
}

bool build_graph(struct worker *worker)
{
    CUgraph graph = NULL;
    CUgraphNode last = NULL;
    CUdeviceptr kept_address = 0;
    MUST(cuGraphCreate(&graph, 0));
    for (uint64_t left = 1 + below(worker, 3); left > 0; left--) {
        CUgraphNode node = NULL;
        CUDA_MEM_ALLOC_NODE_PARAMS params = {
            .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                          .location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->site->device}},
            .bytesize = some_bytes(worker)};
        MUST(cuGraphAddMemAllocNode(&node, graph, &last, last != NULL, &params));
        if (left == 1 && below(worker, 2))
            kept_address = params.dptr;
        else
            MUST(cuGraphAddMemFreeNode(&last, graph, &node, 1, params.dptr));
    }
    return instantiate(worker, graph, kept_address);
}

/* Its allocations are all live at once, and its kernel may need a deep stack. */
bool capture_graph(struct worker *worker)
{
    struct site *site = worker->site;
    CUstream stream = own_stream(worker);
    CUfunction kernel = below(worker, 4) ? site->work : site->deep[below(worker, DEEP_KERNELS)];
    CUgraph graph = NULL;
    CUdeviceptr addresses[3] = {0};
    size_t count = 1 + below(worker, COUNT_OF(addresses));
    size_t kept = below(worker, 2);

    pthread_mutex_lock(&site->capture_lock);
    MUST(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    for (size_t i = 0; i < count; i++)
        MUST(cuMemAllocAsync(&addresses[i], 1 + (some_bytes(worker) / 2), stream));
    GRANTED(code_launch(kernel, stream, 50000));
    for (size_t i = kept; i < count; i++)
        MUST(cuMemFreeAsync(addresses[i], stream));
    MUST(cuStreamEndCapture(stream, &graph));
    pthread_mutex_unlock(&site->capture_lock);
    return instantiate(worker, graph, kept ? addresses[0] : 0);
}

bool run_graph(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, GRAPH, &item))
        return false;
    if (item.allocated && below(worker, 2)) {
        free_address(worker, item.number);
        item.allocated = false;
    }
    CUstream stream = some_stream(worker);
    bool launched = false;
    if (below(worker, 5))
        launched = GRANTED(cuGraphLaunch(item.handle, stream));
    else
        GRANTED(cuGraphUpload(item.handle, stream));
    item.allocated |= launched && item.number;
    stock_put(item);
    return launched;
}

bool trim_graphs(struct worker *worker)
{
    MUST(cuDeviceGraphMemTrim(worker->site->device));
    return true;
}
