#include "tenant/memory/graphs.h"

#include "base/alloc.h"
#include "tenant/attributes/owed.h"
#include "tenant/diagnosis/diagnosis.h"
#include "tenant/launch.h"
#include "tenant/memory/code.h"
#include "tenant/memory/graph_memory.h"
#include "tenant/memory/limits.h"
#include "tenant/memory/room.h"

#include <stdlib.h>

/* What the driver may keep for each node of an executable graph. */
#define MOST_NODE_BYTES (16 * KIB_BYTES)

/* The driver does not allow two threads to use one executable graph at once. */
struct exec {
    struct plan plan;
    CUcontext context;       /* that was current when it was made, until that ends */
    unsigned ready_in_epoch; /* it has run since its last change, in this code_epoch; or 0 */
};

static struct map execs; /* under session.lock */

static struct exec *find(CUgraphExec handle)
{
    book_lock();
    const struct map_entry *entry = map_get(&execs, (uintptr_t)handle);
    struct exec *exec = entry ? entry->pointer : NULL;
    book_unlock();
    return exec;
}

static void discard(struct exec *exec)
{
    if (exec)
        plan_free(&exec->plan);
    free(exec);
}

static struct exec *take(CUgraphExec handle)
{
    struct map_entry entry = {0};
    book_lock();
    map_take(&execs, (uintptr_t)handle, &entry);
    book_unlock();
    return entry.pointer;
}

/* Takes the record over. False when the host is out of memory. */
static bool keep(CUgraphExec handle, struct exec *exec)
{
    discard(take(handle));
    book_lock();
    bool kept = map_put(&execs, (struct map_entry){.key = (uintptr_t)handle, .pointer = exec});
    book_unlock();
    if (!kept)
        discard(exec);
    return kept;
}

void graphs_end_context(CUcontext context)
{
    size_t position = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(&execs, &position));) {
        struct exec *exec = entry->pointer;
        if (exec->context == context)
            exec->context = NULL;
    }
}

static struct forecast forecast_for(struct place place, const struct plan *plan)
{
    struct forecast forecast = limits_forecast_launch(place, plan->stack_bytes);
    forecast.most_more_bytes += plan->nodes * MOST_NODE_BYTES;
    return forecast;
}

static CUresult explained(CUgraph graph, CUresult result)
{
    return result == CUDA_SUCCESS ? result : diagnose_graph(graph, result);
}

struct making {
    struct exec *exec;
    struct measure measure;
    struct graph_run upload; /* its plan is NULL if the graph is not uploaded */
};

static CUresult begin_making(struct making *making, CUgraph graph, CUstream upload_stream)
{
    struct place place;
    *making = (struct making){0};
    room_forget_refusal();
    CUresult result = place_of(NULL, &place);
    if (result != CUDA_SUCCESS)
        return result;
    struct exec *exec = alloc_zeroed(1, sizeof *exec);
    if (!exec)
        return CUDA_ERROR_OUT_OF_MEMORY;

    exec->context = place.context;
    owed_before_graph_check(graph);
    result = plan_read(&exec->plan, graph, place.device ? place.device->ordinal : 0);
    if (result == CUDA_SUCCESS) {
        struct forecast forecast = forecast_for(place, &exec->plan);
        forecast.optional = true;
        result = measure_begin(&making->measure, place, forecast);
    }
    if (result == CUDA_SUCCESS && upload_stream) {
        making->upload = (struct graph_run){.plan = &exec->plan, .id = stream_id_of(upload_stream)};
        result = graph_memory_begin(&making->upload);
        if (result != CUDA_SUCCESS)
            measure_end(&making->measure, false);
    }
    if (result == CUDA_SUCCESS)
        making->exec = exec;
    else
        discard(exec);
    return result;
}

static CUresult finish_making(struct making *making, CUgraphExec *handle, CUresult result)
{
    if (making->upload.plan)
        graph_memory_end(&making->upload, false);
    bool fits = measure_end(&making->measure, result == CUDA_SUCCESS);
    if (result != CUDA_SUCCESS || !fits)
        discard(making->exec);
    if (result != CUDA_SUCCESS || (fits && keep(*handle, making->exec)))
        return result;
    measure_begin_undoing(&making->measure);
    measure_end(&making->measure, driver.cuGraphExecDestroy(*handle) == CUDA_SUCCESS);
    *handle = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult graphs_instantiate(cuGraphInstantiate_v2_fn real, CUgraphExec *exec, CUgraph graph,
                            CUgraphNode *failed, char *log, size_t log_bytes)
{
    if (!exec)
        return real(exec, graph, failed, log, log_bytes);
    struct making making;
    CUresult result = begin_making(&making, graph, NULL);
    if (result == CUDA_SUCCESS)
        result = finish_making(&making, exec, real(exec, graph, failed, log, log_bytes));
    return explained(graph, result);
}

CUresult graphs_instantiate_with_flags(cuGraphInstantiateWithFlags_fn real, CUgraphExec *exec,
                                       CUgraph graph, unsigned long long flags)
{
    if (!exec)
        return real(exec, graph, flags);
    struct making making;
    CUresult result = begin_making(&making, graph, NULL);
    if (result == CUDA_SUCCESS)
        result = finish_making(&making, exec, real(exec, graph, flags));
    return explained(graph, result);
}

CUresult graphs_instantiate_with_params(cuGraphInstantiateWithParams_fn real, CUstream stream0,
                                        CUgraphExec *exec, CUgraph graph,
                                        CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    if (!exec || !params)
        return real(exec, graph, params);
    CUstream upload_stream = NULL;
    if (params->flags & CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD)
        upload_stream = params->hUploadStream ? params->hUploadStream : stream0;
    struct making making;
    CUresult result = begin_making(&making, graph, upload_stream);
    CUresult answer = CUDA_SUCCESS;
    if (result == CUDA_SUCCESS) {
        answer = real(exec, graph, params);
        result = finish_making(&making, exec, answer);
    }
    if (result != answer) {
        params->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
        params->hErrNode_out = NULL;
    }
    return explained(graph, result);
}

/* Programs make changes at every step, so only one that brings a deeper stack is measured. */
struct change {
    struct exec *exec;
    bool is_whole; /* the plan replaces the graph's */
    struct plan plan;
    struct measure measure;
};

static CUresult begin_change(struct change *change, CUgraphExec handle, CUgraph graph,
                             CUfunction function, CUkernel kernel)
{
    struct place place = {0};
    owed_before_graph_check(graph);
    *change = (struct change){.exec = find(handle)};
    room_forget_refusal();
    CUresult result = change->exec ? place_of(change->exec->context, &place) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS && place.device)
        result = code_preload(place.context, function ? function : (CUfunction)kernel);
    if (result != CUDA_SUCCESS || !change->exec)
        return result;

    CUdevice ordinal = place.device ? place.device->ordinal : 0;
    result = plan_read(&change->plan, graph, ordinal);
    if (!graph)
        change->plan.stack_bytes = plan_kernel_stack_bytes(function, kernel, ordinal);
    if (result == CUDA_SUCCESS && change->plan.stack_bytes > change->exec->plan.stack_bytes)
        result = measure_begin(&change->measure, place,
                               limits_forecast_launch(place, change->plan.stack_bytes));
    if (result != CUDA_SUCCESS)
        plan_free(&change->plan);
    return result;
}

static bool heap_is_due(CUcontext context)
{
    book_lock();
    const struct home *home = home_find(context);
    bool due = home && home->heap_bytes;
    book_unlock();
    return due;
}

static CUresult finish_change(struct change *change, CUresult result)
{
    struct exec *exec = change->exec;
    measure_end(&change->measure, result == CUDA_SUCCESS);
    if (result != CUDA_SUCCESS || !exec) {
        plan_free(&change->plan);
        return result;
    }
    if (change->measure.place.device || heap_is_due(exec->context))
        exec->ready_in_epoch = 0;
    exec->plan.stack_bytes = max_u64(exec->plan.stack_bytes, change->plan.stack_bytes);
    plan_free(change->is_whole ? &exec->plan : &change->plan);
    if (change->is_whole)
        exec->plan = change->plan;
    return result;
}

CUresult graphs_update_v1(cuGraphExecUpdate_fn real, CUgraphExec exec, CUgraph graph,
                          CUgraphNode *failed, CUgraphExecUpdateResult *outcome)
{
    struct change change;
    CUresult result = begin_change(&change, exec, graph, NULL, NULL);
    change.is_whole = true;
    if (result == CUDA_SUCCESS)
        return explained(graph, finish_change(&change, real(exec, graph, failed, outcome)));
    if (failed)
        *failed = NULL;
    if (outcome)
        *outcome = CU_GRAPH_EXEC_UPDATE_ERROR;
    return explained(graph, result);
}

CUresult graphs_update_v2(cuGraphExecUpdate_v2_fn real, CUgraphExec exec, CUgraph graph,
                          CUgraphExecUpdateResultInfo *outcome)
{
    struct change change;
    CUresult result = begin_change(&change, exec, graph, NULL, NULL);
    change.is_whole = true;
    if (result == CUDA_SUCCESS)
        return explained(graph, finish_change(&change, real(exec, graph, outcome)));
    if (outcome)
        *outcome = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    return explained(graph, result);
}

CUresult graphs_set_kernel_v1(cuGraphExecKernelNodeSetParams_fn real, CUgraphExec exec,
                              CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *params)
{
    owed_before_attempt(attempt_node_v1(params));
    struct change change;
    CUresult result = begin_change(&change, exec, NULL, params ? params->func : NULL, NULL);
    if (result == CUDA_SUCCESS)
        result = finish_change(&change, real(exec, node, params));
    return result == CUDA_SUCCESS ? result : diagnose_node(attempt_node_v1(params), result);
}

CUresult graphs_set_kernel_v2(cuGraphExecKernelNodeSetParams_v2_fn real, CUgraphExec exec,
                              CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2 *params)
{
    owed_before_attempt(attempt_node_v2(params));
    struct change change;
    CUresult result = begin_change(&change, exec, NULL, params ? params->func : NULL,
                                   params ? params->kern : NULL);
    if (result == CUDA_SUCCESS)
        result = finish_change(&change, real(exec, node, params));
    return result == CUDA_SUCCESS ? result : diagnose_node(attempt_node_v2(params), result);
}

CUresult graphs_set_child(cuGraphExecChildGraphNodeSetParams_fn real, CUgraphExec exec,
                          CUgraphNode node, CUgraph child)
{
    struct change change;
    CUresult result = begin_change(&change, exec, child, NULL, NULL);
    if (result == CUDA_SUCCESS)
        result = finish_change(&change, real(exec, node, child));
    return explained(child, result);
}

CUresult graphs_set_node(cuGraphExecNodeSetParams_fn real, CUgraphExec exec, CUgraphNode node,
                         CUgraphNodeParams *params)
{
    owed_before_attempt(attempt_node(params));
    bool is_kernel = params && params->type == CU_GRAPH_NODE_TYPE_KERNEL;
    bool is_graph = params && params->type == CU_GRAPH_NODE_TYPE_GRAPH;
    struct change change;
    CUresult result = begin_change(&change, exec, is_graph ? params->graph.graph : NULL,
                                   is_kernel ? params->kernel.func : NULL,
                                   is_kernel ? params->kernel.kern : NULL);
    if (result == CUDA_SUCCESS)
        result = finish_change(&change, real(exec, node, params));
    if (is_graph)
        return explained(params->graph.graph, result);
    return result == CUDA_SUCCESS ? result : diagnose_node(attempt_node(params), result);
}

struct running {
    struct exec *exec;
    CUstream stream;
    bool begun;
    unsigned epoch;
    struct measure measure;
    struct graph_run run;
};

/* NULL if running it takes no memory. A first run may take the heap, or a stack again after the
 * limit was lowered. */
static struct exec *find_if_taking(CUgraphExec handle, CUstream stream)
{
    struct exec *exec = find(handle);
    unsigned epoch = atomic_load_explicit(&code_epoch, memory_order_relaxed);
    bool takes = exec && (exec->ready_in_epoch != epoch || exec->plan.footprint_count ||
                          exec->plan.effect_count);
    return takes && !(capture_possible() && capture_involves(stream)) ? exec : NULL;
}

static CUresult begin_running(void *data)
{
    struct running *running = data;
    struct exec *exec = running->exec;
    running->epoch = atomic_load_explicit(&code_epoch, memory_order_relaxed);
    struct place place = {0};
    CUresult result = CUDA_SUCCESS;
    if (exec->ready_in_epoch != running->epoch)
        result = place_of(exec->context, &place);
    if (place.device)
        result = measure_begin(&running->measure, place, forecast_for(place, &exec->plan));
    if (result != CUDA_SUCCESS)
        return result;
    running->run = (struct graph_run){.plan = &exec->plan, .id = stream_id_of(running->stream)};
    result = graph_memory_begin(&running->run);
    running->begun = result == CUDA_SUCCESS;
    if (!running->begun)
        measure_end(&running->measure, false);
    return result;
}

static CUresult finish_running(struct running *running, bool launched, CUresult result)
{
    if (!running->begun)
        return result;
    graph_memory_end(&running->run, launched && result == CUDA_SUCCESS);
    measure_end(&running->measure, result == CUDA_SUCCESS);
    if (launched && result == CUDA_SUCCESS)
        running->exec->ready_in_epoch = running->epoch;
    return result;
}

CUresult graphs_upload(cuGraphUpload_fn real, CUstream stream0, CUgraphExec exec, CUstream stream)
{
    struct running running = {.stream = stream ? stream : stream0};
    running.exec = find_if_taking(exec, running.stream);
    CUresult result = running.exec ? begin_running(&running) : CUDA_SUCCESS;
    return result == CUDA_SUCCESS ? finish_running(&running, false, real(exec, stream)) : result;
}

CUresult graphs_launch(cuGraphLaunch_fn real, CUstream stream0, CUgraphExec exec, CUstream stream)
{
    struct running running = {.stream = stream ? stream : stream0};
    running.exec = find_if_taking(exec, running.stream);
    struct launch launch;
    struct work work = work_graph(exec, running.stream);
    CUresult result =
        running.exec
            ? launch_begin_slowly(&launch, work, (struct provision){begin_running, &running})
            : launch_begin(&launch, work, stream0);
    if (result != CUDA_SUCCESS)
        return diagnose_graph_launch(result);
    result = real(exec, stream);
    launch_end(&launch, result);
    if (finish_running(&running, true, result) == CUDA_SUCCESS)
        return result;
    room_forget_refusal();
    return diagnose_graph_launch(result);
}

/* Its record goes first, since another thread may get the handle at once. */
CUresult graphs_destroy(cuGraphExecDestroy_fn real, CUgraphExec exec)
{
    struct exec *record = take(exec);
    struct place place = {0};
    struct measure measure;
    if (record)
        place_of(record->context, &place);
    measure_begin(&measure, place, FORECAST_RELEASE);
    CUresult result = real(exec);
    measure_end(&measure, result == CUDA_SUCCESS);
    if (result == CUDA_SUCCESS) {
        costs_forget_graph(exec);
        discard(record);
    } else if (record) {
        keep(exec, record);
    }
    return result;
}
