/* Contexts and their streams. */
#include "model.h"

struct site sites[2 * MOST_CARDS];
int site_count;

void sites_start(void)
{
    int cards = 0;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&cards));
    site_count = 2 * (cards < MOST_CARDS ? cards : MOST_CARDS);
    for (int i = 0; i < site_count; i++) {
        sites[i] = (struct site){.device = i / 2, .primary = i % 2 == 0};
        pthread_rwlock_init(&sites[i].life, NULL);
        pthread_mutex_init(&sites[i].capture_lock, NULL);
        pthread_mutex_init(&sites[i].heap_lock, NULL);
    }
}

/* The caller has the site to itself for these two. */

void site_close(struct site *site, bool reset)
{
    if (!site->context)
        return;
    stock_end_context(site);
    if (site->primary && reset)
        MUST(cuDevicePrimaryCtxReset_v2(site->device));
    if (site->primary)
        MUST(cuDevicePrimaryCtxRelease_v2(site->device));
    else
        MUST(cuCtxDestroy_v2(site->context));
    MUST(cuCtxSetCurrent(NULL));
    site->context = NULL;
    site->untaken_heap_bytes = 0;
    site->heap_taken = false;
}

void site_open(struct site *site)
{
    CUcontext context = NULL;
    if (site->context || !(site->primary ? GRANTED(cuDevicePrimaryCtxRetain(&context, site->device))
                                         : GRANTED(cuCtxCreate_v2(&context, 0, site->device))))
        return;
    site->context = context;
    MUST(cuCtxSetCurrent(context));
    bool whole = code_load_kernels(site);
    for (int i = 0; whole && i < MOST_WORKERS * STREAMS_EACH; i++)
        whole = GRANTED(cuStreamCreate(&site->streams[i / STREAMS_EACH][i % STREAMS_EACH],
                                       CU_STREAM_NON_BLOCKING));
    if (!whole)
        site_close(site, false);
    MUST(cuCtxSetCurrent(NULL));
}

/* False, and the site is not entered, if it has no context. */
bool site_enter(struct worker *worker, struct site *site)
{
    pthread_rwlock_rdlock(&site->life);
    if (!site->context) {
        pthread_rwlock_unlock(&site->life);
        return false;
    }
    worker->site = site;
    MUST(cuCtxSetCurrent(site->context));
    return true;
}

void site_leave(struct worker *worker)
{
    MUST(cuCtxSetCurrent(NULL));
    pthread_rwlock_unlock(&worker->site->life);
    worker->site = NULL;
}

/* The one step that runs outside any site. A second context is often left unmade, since it takes
 * much of the quota. */
bool renew_context(struct worker *worker)
{
    struct site *site = &sites[below(worker, (uint64_t)site_count)];
    pthread_rwlock_wrlock(&site->life);
    bool ended = site->context != NULL;
    site_close(site, below(worker, 2));
    if (site->primary || !ended)
        site_open(site);
    pthread_rwlock_unlock(&site->life);
    return ended;
}

bool make_stream(struct worker *worker)
{
    CUstream stream = NULL;
    if (!GRANTED(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING)))
        return false;
    stock_put((struct item){STREAM, worker->site, .handle = stream});
    return true;
}

/* The old one may still have work and frees queued. */
bool replace_stream(struct worker *worker)
{
    struct item item;
    if (!stock_take(worker, STREAM, &item))
        return false;
    CUstream *place = &worker->site->streams[worker->number][below(worker, STREAMS_EACH)];
    MUST(cuStreamDestroy_v2(*place));
    *place = item.handle;
    return true;
}

/* For up to 0.4 ms, so that frees stay pending behind it. */
bool keep_busy(struct worker *worker)
{
    CUstream stream = some_stream(worker);
    return GRANTED(code_launch(worker->site->work, stream, (uint32_t)below(worker, 200000)));
}

static void wait_by_event(CUstream stream)
{
    CUevent event = NULL;
    MUST(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    MUST(cuEventRecord(event, stream));
    MUST(cuEventSynchronize(event));
    MUST(cuEventDestroy_v2(event));
}

bool synchronize(struct worker *worker)
{
    CUstream stream = some_stream(worker);
    switch (below(worker, 3)) {
    case 0:
        MUST(cuStreamSynchronize(stream));
        break;
    case 1:
        wait_by_event(stream);
        break;
    default:
        pthread_mutex_lock(&worker->site->capture_lock);
        MUST(cuCtxSynchronize());
        pthread_mutex_unlock(&worker->site->capture_lock);
    }
    return true;
}

bool ask_for_figures(struct worker *worker)
{
    (void)worker;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    MUST(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    if (free_bytes > total_bytes)
        give_up("cuMemGetInfo, with more free than in all,", CUDA_SUCCESS);
    return true;
}
