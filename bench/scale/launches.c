/* What a launch costs a program that goes through many distinct kernels in turn. */
#include "modes.h"

#include "probe.h"

#include <stdlib.h>

enum {
    /* The simulator searches a module's names one by one. */
    MODULE_KERNELS = 100,
    /* They fit in a stream's queue, so no launch waits for room. */
    BLOCK_LAUNCHES = 800,
    PAIRS = 32,
    /* A kernel's first launches are all timed, if the stream has room for the events. */
    WARM_UP_PASSES = 4,
    WARM_UP_LAUNCHES = 50
};

typedef CUresult (*LaunchFunction)(CUfunction, CLIENT_GEOMETRY, CUstream, void **, void **);

typedef struct {
    CUfunction *kernels;
    unsigned count;
    CUstream stream;
} Program;

/* One way into the driver, and how far it has got through the kernels. */
typedef struct {
    LaunchFunction launch;
    CUresult (*synchronize)(CUstream);
    unsigned next;
} Way;

static CUfunction *load_kernels(unsigned count)
{
    char *ptx = NULL;
    size_t bytes = 0;
    FILE *text = open_memstream(&ptx, &bytes);
    CUfunction *kernels = (CUfunction *)calloc(count, sizeof(CUfunction));
    require(text && kernels, "allocate");
    fputs(".version 5.0\n.target sm_60\n.address_size 64\n", text);
    for (int i = 0; i < MODULE_KERNELS; i++)
        fprintf(text, ".visible .entry k%d()\n{\n    ret;\n}\n", i);
    require(fclose(text) == 0, "allocate");

    CUmodule module = NULL;
    for (unsigned i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "k%u", i % MODULE_KERNELS);
        if (i % MODULE_KERNELS == 0)
            CHECK(cu.cuModuleLoadData(&module, ptx));
        CHECK(cu.cuModuleGetFunction(&kernels[i], module, name));
    }
    free(ptx);
    return kernels;
}

/* Returns the CPU time of the launch calls. */
static int64_t launch_block(const Program *program, Way *way, int launches)
{
    int64_t start_ns = cpu_time_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < launches; i++) {
        CHECK(way->launch(program->kernels[way->next], 1, 1, 1, 1, 1, 1, 0, program->stream, NULL,
                          NULL));
        way->next = way->next + 1 < program->count ? way->next + 1 : 0;
    }
    int64_t calls_ns = cpu_time_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    CHECK(way->synchronize(program->stream));
    return calls_ns;
}

/* CPU time, since a simulated launch is quicker than its kernel and the clock would show only the
 * card. */
typedef struct {
    double calls_ns;
    double process_ns; /* with the wait, and what a limiter's own thread does meanwhile */
} Mean;

static Mean mean_launch(const Program *program, Way *way)
{
    int64_t start_ns = cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID);
    int64_t calls_ns = launch_block(program, way, BLOCK_LAUNCHES);
    return (Mean){(double)calls_ns / BLOCK_LAUNCHES,
                  (double)(cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / BLOCK_LAUNCHES};
}

void mode_launches(unsigned kernels)
{
    client_open(0);
    Program program = {.kernels = load_kernels(kernels), .count = kernels};
    CHECK(cu.cuStreamCreate(&program.stream, CU_STREAM_NON_BLOCKING));
    Way ways[] = {{cu.cuLaunchKernel, cu.cuStreamSynchronize, 0},
                  {(LaunchFunction)drivers_own("cuLaunchKernel"),
                   (CUresult(*)(CUstream))drivers_own("cuStreamSynchronize"), kernels / 2}};
    for (unsigned done = 0; done < WARM_UP_PASSES * kernels; done += WARM_UP_LAUNCHES)
        launch_block(&program, &ways[0], WARM_UP_LAUNCHES);
    for (int block = 0; block < PAIRS; block++)
        launch_block(&program, &ways[0], BLOCK_LAUNCHES);
    printf("{\"intercepted\": %s}\n", json_intercepted());

    while (await_order()) {
        printf("{\"pairs\": [");
        for (unsigned pair = 0; pair < PAIRS; pair++) {
            Mean means[2];
            unsigned first = pair % 2;
            means[first] = mean_launch(&program, &ways[first]);
            means[1 - first] = mean_launch(&program, &ways[1 - first]);
            printf("%s{\"calls\": [%.2f, %.2f], \"process\": [%.2f, %.2f]}", pair ? ", " : "",
                   means[0].calls_ns, means[1].calls_ns, means[0].process_ns, means[1].process_ns);
        }
        puts("]}");
    }
    free((void *)program.kernels);
}
