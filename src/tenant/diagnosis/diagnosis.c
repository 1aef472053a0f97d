#include "tenant/diagnosis/diagnosis.h"

#include "tenant/diagnosis/crowds.h"
#include "tenant/diagnosis/loads.h"
#include "tenant/diagnosis/notes.h"
#include "tenant/diagnosis/sizes.h"
#include "tenant/diagnosis/stack.h"
#include "tenant/memory/plan.h"
#include "tenant/nodes.h"

#include <errno.h>

#define LAUNCH_OPENING "failed to launch: "
#define NODE_OPENING "failed to launch in a graph: "
#define SOME_KERNEL "a kernel"
#define SOME_GRAPH "a graph"

/* After these the handle may be freed memory, which no call of ours may touch. */
static bool doubts_the_handle(CUresult result)
{
    return result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_INVALID_CONTEXT ||
           result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_NOT_FOUND;
}

static bool may_be_a_limit(CUresult result)
{
    return result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_OUT_OF_MEMORY ||
           result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES || result == CUDA_ERROR_NOT_SUPPORTED ||
           result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE ||
           result == CUDA_ERROR_INVALID_CLUSTER_SIZE;
}

static bool explain(struct finding *finding, const struct attempt *attempt)
{
    struct suspect suspect;
    if (!may_be_a_limit(finding->result) || !suspect_open(&suspect, attempt))
        return loads_explain(finding, attempt->function);
    bool found = sizes_explain(finding, &suspect) || crowds_explain(finding, &suspect) ||
                 stack_explain(finding, &suspect);
    suspect_close(&suspect);
    return found;
}

static bool explain_refusal(struct finding *finding, CUfunction function)
{
    const struct refusal *refusal = room_last_refusal();
    if (finding->result != CUDA_ERROR_OUT_OF_MEMORY || !refusal)
        return false;
    stack_explain_refusal(finding, refusal, function);
    return true;
}

/* A kernel's fault is reported by whichever call comes next, so that launch is not to blame. */
static void say_result(struct finding *finding)
{
    CUresult result = finding->result;
    const char *name = NULL;
    if (driver.cuGetErrorName(result, &name) == CUDA_SUCCESS && name)
        finding_say(finding, "the call returned %s (%d).", name, (int)result);
    else
        finding_say(finding, "the call returned CUDA error %d.", (int)result);
    if (result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ASSERT ||
        (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED))
        finding_say(finding, " That reports a fault in work that has already run.");
    else if (may_be_a_limit(result))
        finding_say(finding, " The cause is unknown.");
}

static void announce(struct finding *finding, CUfunction function, const char *unnamed)
{
    if (!finding->cause)
        say_result(finding);
    if (!doubts_the_handle(finding->result))
        notes_name(finding, function);
    finding_announce(finding, unnamed);
}

/* The driver has shut down under a program that is ending. */
static bool is_too_late(CUresult result)
{
    return result == CUDA_ERROR_DEINITIALIZED;
}

CUresult diagnose_launch(struct attempt attempt, CUresult result)
{
    if (is_too_late(result))
        return result;
    int saved_errno = errno;
    struct finding finding;
    finding_begin(&finding, result, LAUNCH_OPENING);
    if (!explain_refusal(&finding, attempt.function))
        explain(&finding, &attempt);
    announce(&finding, attempt.function, SOME_KERNEL);
    errno = saved_errno;
    return result;
}

CUresult diagnose_launches(const CUDA_LAUNCH_PARAMS *list, unsigned count, CUresult result)
{
    if (is_too_late(result))
        return result;
    int saved_errno = errno;
    struct finding finding;
    finding_begin(&finding, result, LAUNCH_OPENING);
    CUfunction function = list && count ? list->function : NULL;
    explain_refusal(&finding, function);
    for (unsigned i = 0; list && i < count && i < MOST_DEVICES && !finding.cause; i++) {
        struct attempt attempt = attempt_cooperative((struct attempt){
            .function = list[i].function, .shape = SHAPE_IN(&list[i]), .stream = list[i].hStream});
        if (explain(&finding, &attempt))
            function = attempt.function;
    }
    announce(&finding, function, SOME_KERNEL);
    errno = saved_errno;
    return result;
}

CUresult diagnose_graph_launch(CUresult result)
{
    if (is_too_late(result))
        return result;
    int saved_errno = errno;
    struct finding finding;
    finding_begin(&finding, result, LAUNCH_OPENING);
    explain_refusal(&finding, NULL);
    announce(&finding, NULL, SOME_GRAPH);
    errno = saved_errno;
    return result;
}

CUresult diagnose_node(struct attempt attempt, CUresult result)
{
    if (attempt.kind == ATTEMPT_EMPTY)
        return result;
    int saved_errno = errno;
    struct finding finding;
    finding_begin(&finding, result, NODE_OPENING);
    if (explain_refusal(&finding, attempt.function) || explain(&finding, &attempt))
        announce(&finding, attempt.function, SOME_KERNEL);
    errno = saved_errno;
    return result;
}

struct search {
    struct finding *finding;
    const struct refusal *refusal;
    CUfunction function;
    uint64_t stack_bytes;
};

static bool note_if_deepest(const struct attempt *attempt, void *data)
{
    struct search *search = data;
    uint64_t bytes =
        plan_kernel_stack_bytes(attempt->function, NULL, search->refusal->request.device->ordinal);
    if (bytes > search->stack_bytes) {
        search->stack_bytes = bytes;
        search->function = attempt->function;
    }
    return false;
}

static bool explain_node(const struct attempt *attempt, void *data)
{
    struct search *search = data;
    search->function = attempt->function;
    return explain(search->finding, attempt);
}

CUresult diagnose_graph(CUgraph graph, CUresult result)
{
    if (!may_be_a_limit(result))
        return result;
    int saved_errno = errno;
    struct finding finding;
    struct search search = {.finding = &finding, .refusal = room_last_refusal()};
    bool refused = result == CUDA_ERROR_OUT_OF_MEMORY && search.refusal;
    if (refused && stack_was_refused(search.refusal))
        nodes_search(graph, note_if_deepest, &search);
    finding_begin(&finding, result, refused && !search.function ? LAUNCH_OPENING : NODE_OPENING);
    if (explain_refusal(&finding, search.function) || nodes_search(graph, explain_node, &search))
        announce(&finding, search.function, search.function ? SOME_KERNEL : SOME_GRAPH);
    errno = saved_errno;
    return result;
}

CUresult diagnose_node_attribute(CUgraphNode node, CUlaunchAttributeID which,
                                 const CUlaunchAttributeValue *value, CUresult result)
{
    if (!value || !may_be_a_limit(result) || result == CUDA_ERROR_OUT_OF_MEMORY)
        return result;
    struct attempt attempt = nodes_attempt(node);
    attempt_apply(&attempt, which, value);
    return diagnose_node(attempt, result);
}
