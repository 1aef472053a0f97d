#include "model.h"

#include <unistd.h>

static void release(struct worker *worker, struct item item)
{
    switch (item.kind) {
    case PLAIN:
    case POOLED:
    case GRAPH_ALLOCATION:
        free_address(worker, item.number);
        break;
    case MANAGED:
        MUST(cuMemFree_v2(item.number));
        break;
    case ARRAY:
        MUST(cuArrayDestroy(item.handle));
        break;
    case MIPMAP:
        MUST(cuMipmappedArrayDestroy(item.handle));
        break;
    case MODULE:
        MUST(cuModuleUnload(item.handle));
        break;
    case LIBRARY:
        MUST(cuLibraryUnload(item.handle));
        break;
    case STREAM:
        MUST(cuStreamDestroy_v2(item.handle));
        break;
    case GRAPH:
        MUST(cuGraphExecDestroy(item.handle));
        item.kind = GRAPH_ALLOCATION;
        if (item.allocated)
            stock_put(item);
        break;
    case POOL:
        MUST(cuMemPoolDestroy(item.handle));
        break;
    case PHYSICAL:
        MUST(cuMemRelease(item.number));
        break;
    case MAPPING:
        MUST(cuMemUnmap(item.number, item.bytes));
        MUST(cuMemAddressFree(item.number, item.bytes));
        break;
    default:
        close((int)item.number);
    }
}

bool release_one(struct worker *worker)
{
    struct item item;
    bool found = stock_take(worker, KIND_COUNT, &item);
    if (found)
        release(worker, item);
    return found;
}

void release_all(struct worker *worker)
{
    while (release_one(worker)) {
    }
}
