/* A call's cost differs between processes, and with the number of live blocks, by more than a
 * limiter should add. So one process alternates between the limiter's entry points and the
 * driver's own, which meet the same state of the driver and of the host. */
#include "costs.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/units.h"
#include "paths.h"
#include "probe.h"

#include <stdio.h>

#define PAIRS_IN_A_BATCH 256
#define FREES_IN_A_BATCH 32
#define BLOCK_BYTES 512
#define SPARE_BYTES (16 * MIB)

/* A slow limiter gets fewer samples, not more time. */
#define LEAST_SAMPLES 8
#define MOST_SAMPLES 1000
#define SAMPLING_NS (400 * MILLISECOND_NS)

/* One way into the driver, and the blocks allocated through it. */
typedef struct {
    CUresult (*allocate)(CUdeviceptr *, size_t);
    CUresult (*release)(CUdeviceptr);
    CUresult (*allocate_async)(CUdeviceptr *, size_t, CUstream);
    CUresult (*release_async)(CUdeviceptr, CUstream);
    CUstream stream; /* NULL for plain blocks */
    CUdeviceptr blocks[MOST_BLOCKS];
    size_t count;
    size_t cursor;
} Side;

static Side given, own;

static void open_sides(bool stream_ordered)
{
    client_open(0);
    given.allocate = cu.cuMemAlloc;
    given.release = cu.cuMemFree;
    given.allocate_async = cu.cuMemAllocAsync;
    given.release_async = cu.cuMemFreeAsync;
    own.allocate = (CUresult(*)(CUdeviceptr *, size_t))drivers_own("cuMemAlloc_v2");
    own.release = (CUresult(*)(CUdeviceptr))drivers_own("cuMemFree_v2");
    own.allocate_async =
        (CUresult(*)(CUdeviceptr *, size_t, CUstream))drivers_own("cuMemAllocAsync");
    own.release_async = (CUresult(*)(CUdeviceptr, CUstream))drivers_own("cuMemFreeAsync");
    if (stream_ordered)
        CHECK(cu.cuStreamCreate(&given.stream, CU_STREAM_NON_BLOCKING));
    own.stream = given.stream;

    /* A preload that failed to load adds nothing, and must not pass for a fast one. */
    bool intercepted = stream_ordered ? given.allocate_async != own.allocate_async
                                      : given.allocate != own.allocate;
    printf("{\"intercepted\": %s", intercepted ? "true" : "false");
}

static void print_samples(const char *key, double (*mean_ns)(Side *))
{
    mean_ns(&given);
    mean_ns(&own);
    stay_on_this_cpu();
    printf(", \"%s\": [", key);
    int64_t deadline_ns = clock_now_ns() + SAMPLING_NS;
    for (int i = 0; i < LEAST_SAMPLES || (i < MOST_SAMPLES && clock_now_ns() < deadline_ns); i++) {
        double first_ns = mean_ns(i % 2 ? &own : &given);
        double second_ns = mean_ns(i % 2 ? &given : &own);
        printf("%s[%.1f, %.1f]", i ? ", " : "", i % 2 ? second_ns : first_ns,
               i % 2 ? first_ns : second_ns);
    }
    printf("]");
}

static double mean_pair_ns(Side *side)
{
    int64_t start_ns = clock_now_ns();
    for (int i = 0; i < PAIRS_IN_A_BATCH; i++) {
        CUdeviceptr block = 0;
        CHECK(side->allocate_async(&block, MIB, side->stream));
        CHECK(side->release_async(block, side->stream));
    }
    return (double)(clock_now_ns() - start_ns) / PAIRS_IN_A_BATCH;
}

/* With no limiter, it stops at 2 GiB. */
static void fill_all_but_the_spare(void)
{
    CUdeviceptr spare = 0;
    CUdeviceptr block = 0;
    size_t left_bytes = 2048 * MIB;
    CHECK(cu.cuMemAlloc(&spare, SPARE_BYTES));
    for (size_t bytes = 256 * MIB; bytes >= 2 * MIB; bytes /= 2) {
        while (left_bytes >= bytes && cu.cuMemAlloc(&block, bytes) == CUDA_SUCCESS)
            left_bytes -= bytes;
    }
    CHECK(cu.cuMemFree(spare));
}

void cost_of_pairs(bool nearly_full)
{
    open_sides(true);
    /* This block keeps the pool's reserve, so that the pairs are served from it. */
    CUdeviceptr anchor = 0;
    CHECK(cu.cuMemAllocAsync(&anchor, MIB, given.stream));
    if (nearly_full)
        fill_all_but_the_spare();
    print_samples("given_and_own_ns", mean_pair_ns);
    puts("}");
}

static CUdeviceptr allocate_block(const Side *side)
{
    CUdeviceptr block = 0;
    if (side->stream)
        CHECK(side->allocate_async(&block, BLOCK_BYTES, side->stream));
    else
        CHECK(side->allocate(&block, BLOCK_BYTES));
    return block;
}

/* The blocks are old and far apart, so a limiter's record of them is as cold as it would be in a
 * real program. The stride is a large prime, so that it visits every block before any twice. */
static double mean_free_ns(Side *side)
{
    const size_t stride = 1000003;
    size_t places[FREES_IN_A_BATCH];
    CUdeviceptr blocks[FREES_IN_A_BATCH];
    for (int i = 0; i < FREES_IN_A_BATCH; i++) {
        places[i] = side->cursor = (side->cursor + stride) % side->count;
        blocks[i] = side->blocks[places[i]];
    }
    int64_t start_ns = clock_now_ns();
    for (int i = 0; i < FREES_IN_A_BATCH; i++)
        CHECK(side->stream ? side->release_async(blocks[i], side->stream)
                           : side->release(blocks[i]));
    int64_t elapsed_ns = clock_now_ns() - start_ns;
    for (int i = 0; i < FREES_IN_A_BATCH; i++)
        side->blocks[places[i]] = allocate_block(side);
    return (double)elapsed_ns / FREES_IN_A_BATCH;
}

/* The two sides' blocks are shuffled together, so that the driver finds them equally dear. In
 * strict turns, one side's cost it 0.4 us less each. */
static void grow_both_to(size_t count)
{
    while (given.count < count) {
        Side *first = hash_u64(given.count) % 2 ? &given : &own;
        Side *second = first == &own ? &given : &own;
        first->blocks[first->count++] = allocate_block(first);
        second->blocks[second->count++] = allocate_block(second);
    }
    /* The sides free no neighbours, whose records the first would warm for the second. */
    given.cursor = 0;
    own.cursor = count / 2;
}

void cost_of_frees(bool stream_ordered, size_t many_blocks)
{
    open_sides(stream_ordered);
    grow_both_to(FEW_BLOCKS);
    print_samples("few_given_and_own_ns", mean_free_ns);
    grow_both_to(many_blocks);
    print_samples("many_given_and_own_ns", mean_free_ns);
    puts("}");
}
