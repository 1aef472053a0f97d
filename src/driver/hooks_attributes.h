/* The rows of driver/hooks.h for functions' attributes, and for the queries that depend on them. */
#ifndef TRANCHE_DRIVER_HOOKS_ATTRIBUTES_H
#define TRANCHE_DRIVER_HOOKS_ATTRIBUTES_H

// clang-format off

#define HOOKS_SETTINGS(X) \
    HOOK_ONE(X, CALL, cuFuncSetAttribute, , 9000, \
        (CUfunction f, CUfunction_attribute which, int value), (f, which, value), \
        attributes_set_function) \
    HOOK_ONE(X, CALL, cuKernelSetAttribute, , 12000, \
        (CUfunction_attribute which, int value, CUkernel kernel, CUdevice dev), \
        (which, value, kernel, dev), attributes_set_kernel) \
    HOOK_ONE(X, CALL, cuFuncGetAttribute, , 2020, \
        (int *value, CUfunction_attribute which, CUfunction f), (value, which, f), \
        attributes_get_function) \
    HOOK_ONE(X, CALL, cuKernelGetAttribute, , 12000, \
        (int *value, CUfunction_attribute which, CUkernel kernel, CUdevice dev), \
        (value, which, kernel, dev), attributes_get_kernel) \
    HOOK_ONE(X, CALL, cuFuncSetSharedSize, , 2000, (CUfunction f, unsigned bytes), (f, bytes), \
        attributes_set_legacy_size) \
    HOOK_ONE(X, NOTE, cuFuncSetCacheConfig, , 3000, (CUfunction f, CUfunc_cache config), \
        (f, config), attributes_note_cache_config()) \
    HOOK_ONE(X, NOTE, cuKernelSetCacheConfig, , 12000, \
        (CUkernel kernel, CUfunc_cache config, CUdevice dev), (kernel, config, dev), \
        attributes_note_cache_config()) \
    HOOK_ONE(X, NOTE, cuCtxSetCacheConfig, , 3020, (CUfunc_cache config), (config), \
        attributes_note_cache_config())

#define HOOKS_CLUSTERS(X, base) \
    HOOK_ONE_VIA(X, SIZES_CLUSTERS, FIRST, base, , 11070, \
        (int *answer, CUfunction f, const CUlaunchConfig *config), (answer, f, config), \
        owed_before_attempt(attempt_configured(config, f)))

#define HOOKS_OCCUPANCY(X) \
    HOOK_ONE(X, FIRST, cuOccupancyMaxActiveBlocksPerMultiprocessor, , 6050, \
        (int *blocks, CUfunction f, int threads, size_t shared), (blocks, f, threads, shared), \
        owed_before_query(f, shared)) \
    HOOK_ONE(X, FIRST, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, , 7000, \
        (int *blocks, CUfunction f, int threads, size_t shared, unsigned flags), \
        (blocks, f, threads, shared, flags), owed_before_query(f, shared)) \
    HOOK_ONE(X, FIRST, cuOccupancyAvailableDynamicSMemPerBlock, , 10020, \
        (size_t *shared, CUfunction f, int blocks, int threads), (shared, f, blocks, threads), \
        owed_before_query(f, ANY_SHARED_BYTES)) \
    HOOK_ONE_VIA(X, INSIDE, FIRST, cuOccupancyMaxPotentialBlockSize, , 6050, \
        (int *blocks, int *threads, CUfunction f, CUoccupancyB2DSize shared_for, size_t shared, \
         int most), \
        (blocks, threads, f, shared_for, shared, most), \
        owed_before_query(f, shared_for ? ANY_SHARED_BYTES : shared)) \
    HOOK_ONE_VIA(X, INSIDE, FIRST, cuOccupancyMaxPotentialBlockSizeWithFlags, , 7000, \
        (int *blocks, int *threads, CUfunction f, CUoccupancyB2DSize shared_for, size_t shared, \
         int most, unsigned flags), \
        (blocks, threads, f, shared_for, shared, most, flags), \
        owed_before_query(f, shared_for ? ANY_SHARED_BYTES : shared)) \
    HOOKS_CLUSTERS(X, cuOccupancyMaxPotentialClusterSize) \
    HOOKS_CLUSTERS(X, cuOccupancyMaxActiveClusters)

/* The driver checks a node's whole launch again when one of its attributes changes. */
#define HOOKS_NODE_ATTRIBUTES(X) \
    HOOK_ONE(X, CALL, cuGraphKernelNodeSetAttribute, , 11000, \
        (CUgraphNode node, CUlaunchAttributeID which, const CUlaunchAttributeValue *value), \
        (node, which, value), attributes_set_node) \
    HOOK_ONE(X, FIRST, cuGraphKernelNodeCopyAttributes, , 11000, \
        (CUgraphNode to, CUgraphNode from), (to, from), owed_before_node_change(to))

#define HOOKS_ATTRIBUTES(X) HOOKS_SETTINGS(X) HOOKS_OCCUPANCY(X) HOOKS_NODE_ATTRIBUTES(X)

#define CALLS_ATTRIBUTES(X) X(OPTIONAL, cuFuncGetModule, (CUmodule *module, CUfunction f))

// clang-format on

#endif
