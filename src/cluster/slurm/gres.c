#include "cluster/slurm/gres.h"

#include "cluster/slurm/words.h"

#include <string.h>

/* NAME[:TYPE][:COUNT][(DETAIL)] */
struct resource {
    struct span name;
    bool has_type;
    uint32_t count;
    struct span detail;
};

static bool next_resource(struct span *list, struct resource *resource)
{
    struct span item;
    if (!words_next(list, ",", &item))
        return false;
    *resource = (struct resource){.count = 1};
    const char *open = memchr(item.at, '(', item.length);
    if (open && span_take_suffix(&item, ")")) {
        resource->detail = (struct span){open + 1, (size_t)(item.at + item.length - open - 1)};
        item.length = (size_t)(open - item.at);
    }
    words_next(&item, ":", &resource->name);
    uint32_t count = 0;
    struct span part;
    for (int parts = 0; words_next(&item, ":", &part); parts++) {
        bool is_count = words_count(part, &count);
        resource->count = is_count ? count : 1;
        resource->has_type = parts > 0 || !is_count;
    }
    return true;
}

static bool add_gpu(struct shard_holding *holding, struct held_gpu gpu)
{
    if (holding->gpu_count == GRES_MOST_GPUS)
        return false;
    holding->gpus[holding->gpu_count++] = gpu;
    return true;
}

/* "3/8,0/8": the job's shards and all shards, for each GPU of the node. */
static bool add_fractions(struct shard_holding *holding, struct span detail)
{
    struct held_gpu gpu = {0};
    for (struct span part; words_next(&detail, ",", &part); gpu.index++) {
        if (!words_take_number(&part, &gpu.shards) || !span_take_prefix(&part, "/") ||
            !words_count(part, &gpu.total) || (gpu.shards && !add_gpu(holding, gpu)))
            return false;
    }
    return true;
}

/* Releases that write "IDX:1" put all of a job's shards on one GPU of a node. */
static bool add_resource(struct shard_holding *holding, const struct resource *resource)
{
    struct span detail = resource->detail;
    struct held_gpu gpu = {.shards = resource->count};
    size_t before = holding->gpu_count;
    if (__builtin_add_overflow(holding->shards, resource->count, &holding->shards))
        return false;
    if (span_take_prefix(&detail, "IDX:"))
        return words_count(detail, &gpu.index) && add_gpu(holding, gpu);
    return add_fractions(holding, detail) && holding->gpu_count > before;
}

/* Types of which the job has none are listed too, with a count of 0. */
static bool read_holding(struct span list, struct shard_holding *holding, struct error *error)
{
    struct span rest = list;
    for (struct resource resource; next_resource(&rest, &resource);) {
        if (span_is(resource.name, "shard") && resource.count && !add_resource(holding, &resource))
            return fail(error, "cannot tell from scontrol's 'GRES=%.*s' which GPU has the shards",
                        (int)list.length, list.at);
    }
    return true;
}

/* A step over several parts of a heterogeneous job has the first part's id on every node. The
 * answer then lists all the parts, that one first. */
bool gres_read_job(const char *answer, const char *job, const char *node,
                   struct shard_holding *holding, struct error *error)
{
    *holding = (struct shard_holding){0};
    struct span rest = span_of(answer);
    bool wanted = false;
    for (struct span line; words_next_line(&rest, &line);) {
        struct span start = line;
        if (span_take_prefix(&start, "JobId="))
            wanted = span_is(words_field(line, "JobId="), job) ||
                     span_is(words_field(line, "HetJobId="), job);
        else if (wanted && span_take_prefix(&start, "Nodes=") &&
                 words_list_has(words_field(line, "Nodes="), node))
            return read_holding(words_field(line, "GRES="), holding, error);
    }
    return fail(error, "scontrol does not list the node %s in job %s", quote(node).text, job);
}

bool gres_read_node(const char *answer, struct node_gres *gres, struct error *error)
{
    *gres = (struct node_gres){0};
    struct span rest = span_of(answer);
    struct span list = {0};
    for (struct span line; !list.at && words_next_line(&rest, &line);)
        list = words_field(line, "Gres=");
    for (struct resource resource; next_resource(&list, &resource);) {
        bool is_shard = span_is(resource.name, "shard");
        uint32_t *sum = is_shard ? &gres->shards : &gres->gpus;
        gres->has_types |= is_shard && resource.has_type;
        if ((is_shard || span_is(resource.name, "gpu")) &&
            __builtin_add_overflow(*sum, resource.count, sum))
            return fail(error, "scontrol lists more GPUs or shards than a node can have");
    }
    return (gres->gpus && gres->shards) || fail(error, "scontrol lists no shards on this node");
}
