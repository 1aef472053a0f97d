/* Sizes of dynamic shared memory that the program has set and the driver has not been told.
 *
 * The driver allows at least as much, so it answers a call within the program's size as it would
 * have. Before a call beyond that size it is told, and then answers or refuses by itself. */
#ifndef TRANCHE_TENANT_ATTRIBUTES_OWED_H
#define TRANCHE_TENANT_ATTRIBUTES_OWED_H

#include "base/inline.h"
#include "tenant/attempt.h"

#include <stdatomic.h>
#include <stdbool.h>

#define OWED_NONE UINT32_MAX
#define ANY_SHARED_BYTES UINT32_MAX /* for a call that does not show its size */

/* No size that is owed is less. */
extern _Atomic uint32_t owed_least_bytes;

/* A call that depends on the size. With neither a stream nor a context, it is in the current one.
 */
struct size_use {
    void *handle; /* of a function or a kernel */
    size_t shared_bytes;
    CUstream stream;
    CUcontext context;
};

/* The fields come apart, so that a launch which does not get here builds no struct. */
RARE void owed_before_use_slowly(void *handle, size_t shared_bytes, CUstream stream,
                                 CUcontext context);

/* Always succeeds. */
static inline CUresult owed_before_use(struct size_use use)
{
    if (use.shared_bytes > atomic_load_explicit(&owed_least_bytes, memory_order_relaxed))
        owed_before_use_slowly(use.handle, use.shared_bytes, use.stream, use.context);
    return CUDA_SUCCESS;
}

static inline CUresult owed_before_query(CUfunction function, size_t shared_bytes)
{
    return owed_before_use((struct size_use){.handle = function, .shared_bytes = shared_bytes});
}

static inline CUresult owed_before_attempt(struct attempt attempt)
{
    size_t bytes = attempt.kind == ATTEMPT_LEGACY ? ANY_SHARED_BYTES : attempt.shape.shared_bytes;
    return owed_before_use(
        (struct size_use){attempt.function, bytes, attempt.stream, attempt.context});
}

/* Before a call in which the driver checks what is in a graph again. The graph may be NULL. */
CUresult owed_before_node_change(CUgraphNode node);
void owed_before_graph_check(CUgraph graph);

/* Before a call that may end handles, whose addresses the driver then reuses. The driver is told
 * what they are owed, so nothing is lost with one that lives on. */
void owed_before_module_ends(const void *module);
void owed_before_library_ends(CUlibrary library);
void owed_before_context_ends(void);

/* For tenant/attributes, which holds the roll's lock. */
struct setting;
void owed_incur(struct setting *setting, int shared_bytes);
void owed_cancel(struct setting *setting);
void owed_pay_all(void); /* and empties the roll */
void owed_count_saved_calls(int change);

#endif
