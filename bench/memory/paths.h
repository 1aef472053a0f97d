/* The ways in which a program can take device memory. */
#ifndef TRANCHE_BENCH_MEMORY_PATHS_H
#define TRANCHE_BENCH_MEMORY_PATHS_H

#include "client.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* One run of a path. Nothing that it takes is given back before the process ends. */
typedef struct {
    Client client;
    CUstream stream;
    CUmemoryPool pool;
    unsigned pieces;         /* how many were granted */
    const char *failed_call; /* the source text of the last call that failed */
} Taker;

typedef struct Path Path;

struct Path {
    const char *name;
    /* Takes one piece. */
    CUresult (*take)(Taker *taker, size_t bytes);
    size_t piece_bytes;
    /* Together they take at most about 6 GiB, so a limiter that fails cannot fill the card. */
    unsigned most_pieces;
    /* Stands in for path_take_pieces, where the pieces are to meet some state of the driver. */
    CUresult (*run)(Taker *taker, const Path *path);
};

extern const Path paths[];
extern const size_t path_count;

/* Takes pieces until a call fails or all are taken, and returns the code that ended it. */
CUresult path_take_pieces(Taker *taker, const Path *path);

#endif
