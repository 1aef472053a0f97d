#include "costs.h"
#include "paths.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: take_memory PATH                take up to 6 GiB in one way, print what ended it,\n"
    "                                       and hold it all until a line comes on stdin\n"
    "       take_memory pairs roomy|full    time stream-ordered allocations and their frees\n"
    "       take_memory frees plain|async N time frees among 100 live blocks and among N\n"
    "       take_memory list                print the paths\n";

static const Path *find_path(const char *name)
{
    for (size_t i = 0; i < path_count; i++) {
        if (strcmp(paths[i].name, name) == 0)
            return &paths[i];
    }
    return NULL;
}

static void take_and_hold(const Path *path)
{
    Taker taker = {.client = client_open(0), .failed_call = ""};
    CHECK(cu.cuStreamCreate(&taker.stream, CU_STREAM_NON_BLOCKING));
    CUresult result = (path->run ? path->run : path_take_pieces)(&taker, path);

    const char *name = NULL;
    if (cu.cuGetErrorName(result, &name) != CUDA_SUCCESS || !name)
        name = "not a CUDA code";
    printf("{\"code\": %d, \"ending\": \"%s\", \"call\": \"%.*s\", \"pieces\": %u}\n", (int)result,
           name, (int)strcspn(taker.failed_call, "("), taker.failed_call, taker.pieces);
    fflush(stdout);
    getchar();
}

static size_t block_count(const char *text)
{
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end == '\0' && count >= FEW_BLOCKS && count <= MOST_BLOCKS)
        return (size_t)count;
    fprintf(stderr, "take_memory: N must be from %d to %d\n", FEW_BLOCKS, MOST_BLOCKS);
    exit(2);
}

static bool is_mode(char **argv, const char *mode, const char *one, const char *other)
{
    return strcmp(argv[1], mode) == 0 && (strcmp(argv[2], one) == 0 || strcmp(argv[2], other) == 0);
}

int main(int argc, char **argv)
{
    const Path *path = argc == 2 ? find_path(argv[1]) : NULL;
    if (path) {
        take_and_hold(path);
    } else if (argc == 3 && is_mode(argv, "pairs", "roomy", "full")) {
        cost_of_pairs(strcmp(argv[2], "full") == 0);
    } else if (argc == 4 && is_mode(argv, "frees", "plain", "async")) {
        cost_of_frees(strcmp(argv[2], "async") == 0, block_count(argv[3]));
    } else if (argc == 2 && strcmp(argv[1], "list") == 0) {
        for (size_t i = 0; i < path_count; i++)
            puts(paths[i].name);
    } else {
        fputs(usage, stderr);
        return 2;
    }
    return fflush(stdout) == 0 ? 0 : 1;
}
