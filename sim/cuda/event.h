#ifndef TRANCHE_SIM_CUDA_EVENT_H
#define TRANCHE_SIM_CUDA_EVENT_H

#include "cuda/stream.h"

CUresult event_create(CUevent *handle, unsigned flags);
CUresult event_destroy(CUevent handle);
CUresult event_record(struct stream *stream, CUevent handle, unsigned flags);
CUresult event_record_in_context(CUcontext context_handle, CUevent handle);
CUresult event_query(CUevent handle);
CUresult event_synchronize(CUevent handle);
CUresult event_elapsed(float *ms, CUevent from, CUevent to);
CUresult event_wait_in_stream(struct stream *stream, CUevent handle, unsigned flags);
CUresult event_wait_in_context(CUcontext context, CUevent handle);

/* For a graph's event nodes, between engine_advance and engine_publish. */
void event_push_record(struct queue *queue, const struct order *order, CUevent handle);
void event_push_wait(struct queue *queue, struct order *order, CUevent handle);

#endif
