/* Stream capture, and the rules on what other calls may do meanwhile. A call that breaks a rule
 * fails and spoils the capture. */
#ifndef TRANCHE_SIM_CUDA_GRAPH_CAPTURE_H
#define TRANCHE_SIM_CUDA_GRAPH_CAPTURE_H

#include "cuda/graph/graph.h"

struct capture {
    struct capture *next;
    uint64_t id, thread;
    CUstreamCaptureMode mode;
    bool spoilt;
    struct stream **streams; /* by lane; NULL once destroyed */
    struct graph *graph;
};

CUresult capture_begin(struct stream *stream, CUstreamCaptureMode mode);
CUresult capture_begin_to_graph(struct stream *stream, CUgraph graph, size_t dependency_count,
                                CUstreamCaptureMode mode);
CUresult capture_end(struct stream *stream, CUgraph *graph);
CUresult capture_status(const struct stream *stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                        CUgraph *graph);
CUresult capture_exchange_mode(CUstreamCaptureMode *mode);

struct capture *capture_with_id(uint64_t id);
bool capture_is_building(const struct graph *graph);

/* Returns the step's index. */
size_t capture_add(const struct stream *stream, struct step step);
CUresult capture_join(struct stream *stream, uint64_t id, size_t step);
void capture_lose_stream(struct stream *stream);

/* Returns `error`. */
CUresult capture_spoil(struct capture *capture, CUresult error);

CUresult capture_allow_unsafe_call(void);
CUresult capture_allow_work(const struct stream *stream);
CUresult capture_allow_wait(const struct stream *stream);
CUresult capture_forbid_in(const struct context *context);

#endif
