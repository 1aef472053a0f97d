/* A lane is one thread's launches on one stream. Its thread writes marks into a ring without a
 * lock, and whoever holds meter_lock reads them out and bills them. */
#ifndef TRANCHE_TENANT_LANE_H
#define TRANCHE_TENANT_LANE_H

#include "policy/queue.h"
#include "tenant/context.h"
#include "tenant/costs.h"
#include "tenant/session.h"
#include "tenant/work.h"

#include <pthread.h>

/* Guards the lists of lanes and contexts, and everything that settling touches. It comes before
 * session.lock and a purse's lock. */
extern pthread_mutex_t meter_lock;

/* For calls that hold a stream up without being GPU time, the sum of how long each may. It wraps.
 */
extern _Atomic uint64_t stalls_ns;

enum {
    LANE_MARKS = 128,
    THREAD_LANES = 64
};

/* Each mark ends the stretch of untimed launches before it. */
enum mark_kind {
    MARK_DRAINED, /* no event: the host saw the stream empty */
    MARK_EDGE,    /* one event */
    MARK_BLANK,   /* two events with nothing between, to learn what an event costs */
    MARK_TIMED    /* two events around a launch */
};

/* Where another thread's lane stood when a mark was made on the same stream. The mark ends that
 * lane's untimed launches too, as when PyTorch passes a stream between its forward and backward
 * threads. */
struct handover {
    struct lane *lane; /* NULL for none. It may turn out to be on another stream */
    int64_t issued_ns;
    int64_t run_ns;
};

struct mark {
    enum mark_kind kind;
    CUevent start, end; /* an edge has only `end` */
    int64_t made_ns;    /* before any event was recorded */
    int64_t run_ns;     /* the lane's `run_ns` */
    int64_t before_ns;  /* the lane's `issued_ns`, without the timed launch */
    uint64_t stalls_before_ns, stalls_after_ns;
    uint64_t synced_stalls_ns; /* the lane's */
    struct handover handover;

    /* For a timed launch. */
    uint64_t hash;
    struct prediction prediction;
    int64_t called_ns, returned_ns, closed_ns;
    bool runs_while_call;
};

enum lane_state {
    LANE_RESTING, /* the next launch starts a run, on the slow path */
    LANE_RUNNING,
    LANE_RETIRED /* its stream, context or thread has ended */
};

enum overdue {
    OVERDUE_NOT,
    OVERDUE_STREAM, /* something ahead of the oldest mark's launch is late */
    OVERDUE_LAUNCH  /* that launch itself is running late */
};

struct lane {
    /* What the usual launch touches. The first four are constant while a thread owns the lane. */
    CUstream stream; /* never 0 */
    CUcontext handle;
    CUdevice ordinal;
    struct context *context;
    atomic_int state;
    _Atomic int32_t stride;     /* chance left before the next sample */
    _Atomic int64_t issued_ns;  /* the sum of all predictions; every launch adds at least 1 */
    _Atomic int64_t gate_at_ns; /* from this sum on, launches go by the gate */

    /* Written by the owner. */
    _Atomic int64_t run_ns; /* nothing since the last mark was launched before this */
    int64_t marked_ns;      /* `issued_ns` after the last mark */
    int64_t gated_ns;       /* `issued_ns` when it was last taken from the thread's grant */
    int64_t synced_ns;      /* `issued_ns` at the last wait for the stream */
    _Atomic uint64_t synced_stalls_ns; /* `stalls_ns` when that wait began */
    uint64_t marked_stalls_ns; /* `stalls_ns` at the last mark, or at the start of the run */
    bool blocking;             /* it is the legacy stream, or is ordered against it */
    unsigned untimed;          /* launches in a row that found no room for their pair of events */
    unsigned next_edge;        /* the one of those that an edge will follow */
    uint32_t random;
    struct {
        uint64_t hash;
        int64_t issued_ns; /* with it */
    } last_slow;           /* the last launch that did not go the usual way */
    struct release release;
    unsigned release_tail;
    unsigned reclaimed; /* events of marks before this are back in `spares` */
    int spare_count;
    atomic_uint head;
    atomic_bool timing; /* a timed launch is under way, and its mark is not in the ring yet */
    atomic_bool owned;
    atomic_bool pinned; /* see edge.h */

    _Atomic int64_t spent_ns; /* how much of `issued_ns` has left the purse */
    atomic_int forced;        /* launches to time whatever their chance */
    atomic_int unmeasured;    /* marks in the ring that time a kind never measured before */

    /* Written under meter_lock. */
    atomic_uint tail;
    _Atomic int64_t settled_ns; /* how much of `issued_ns` is billed */
    int64_t finished_ns;        /* and how much is no longer watched */
    atomic_int overdue;
    struct sighting {
        int64_t issued_ns;
        int64_t since_ns; /* when the sum was first seen to be that */
    } seen;
    struct progress {
        int64_t cursor_ns;  /* the stream's work up to here is billed */
        uint64_t stalls_ns; /* the stalls counted by then have ended */
        bool lifts_cap;     /* it is overdue, and nothing else finishes either */
        bool unpredicted;   /* the next stretch may hold work that its predictions do not */
        bool started; /* the oldest mark's launch is running, and the stretch before is billed */
        int64_t running_ns;    /* what that launch has been billed so far */
        int64_t unfinished_ns; /* when the oldest mark was last seen unfinished */
        int64_t due_ns; /* when the oldest mark becomes overdue; 0 until we have waited for it */
        struct sample sample;    /* the last mark's, until the next stretch weighs it */
        int64_t adopted_ns;      /* predictions taken over from another lane for the next stretch */
        int64_t adopted_from_ns; /* none of those was launched before this */
    } progress;
    struct lane *next;

    struct mark marks[LANE_MARKS];
    CUevent spares[2 * LANE_MARKS];
};

struct thread {
    struct lane *lanes[THREAD_LANES];
    int count;
    unsigned evictions;
    struct thread_on_device {
        struct step step;      /* so far */
        int64_t step_began_ns; /* moved on by the time held back; 0 between steps */
        struct step last_step; /* until the next one has its grant */
        int64_t granted_ns;    /* what is left of its grant, in predictions */
        int64_t grant_ends_ns;
        unsigned last_cover;
    } on[MOST_DEVICES];
};

extern STATIC_TLS struct lane *recent_lane;
extern STATIC_TLS struct thread *this_thread;

/* Lanes that have a thread or unbilled work; under meter_lock. */
extern struct lane *lanes;

/* These two handles mean a different stream in each context. */
static inline bool stream_is_default(CUstream stream)
{
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

static inline bool lane_serves(const struct lane *lane, CUstream stream)
{
    if (lane->stream != stream)
        return false;
    if (!stream_is_default(stream))
        return true;
    CUcontext current = NULL;
    return driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == lane->handle;
}

static inline int64_t lane_issued_ns(const struct lane *lane)
{
    return atomic_load_explicit(&lane->issued_ns, memory_order_relaxed);
}

static inline bool lane_is_at_gate(const struct lane *lane)
{
    return lane_issued_ns(lane) >= atomic_load_explicit(&lane->gate_at_ns, memory_order_relaxed);
}

static inline bool lane_is_running(const struct lane *lane)
{
    return atomic_load_explicit(&lane->state, memory_order_relaxed) == LANE_RUNNING;
}

/* Whether a mark is being made or waits to be settled. */
static inline bool lane_has_marks(const struct lane *lane)
{
    return atomic_load(&lane->timing) || atomic_load(&lane->head) != atomic_load(&lane->tail);
}

/* When the oldest mark that waits to be settled was made, or INT64_MAX. Under meter_lock. */
static inline int64_t lane_oldest_mark_ns(const struct lane *lane)
{
    unsigned tail = atomic_load(&lane->tail);
    return tail == atomic_load(&lane->head) ? INT64_MAX : lane->marks[tail % LANE_MARKS].made_ns;
}

/* How long the stream can be held up by the stalls that were counted up to `sum_ns`, when those up
 * to `synced_ns` are known to have ended. Under meter_lock. */
static inline int64_t lane_stall_ns(const struct lane *lane, uint64_t sum_ns, uint64_t synced_ns)
{
    uint64_t left_ns = min_u64(sum_ns - synced_ns, sum_ns - lane->progress.stalls_ns);
    return (int64_t)min_u64(left_ns, STALL_ANY_NS);
}

/* Whether there are untimed launches since the last mark. For the owner. */
static inline bool lane_is_open(const struct lane *lane)
{
    return lane_issued_ns(lane) > lane->marked_ns;
}

/* Whether work on one's stream waits for earlier work on the other's. */
bool lanes_interlock(const struct lane *a, const struct lane *b);

/* Whether the stream may be used outside a call on it. True only while meter_lock is held. */
bool lane_is_usable(const struct lane *lane);

/* What cuStreamQuery says of a usable lane's stream. */
CUresult lane_query(const struct lane *lane);

/* Has the next launches timed, the more the longer that work ran unpredicted. From any thread. */
void lane_doubt(struct lane *lane, int64_t unexplained_ns);

/* Sends the next launch down the slow path, where it starts a run. */
static inline void lane_rest(struct lane *lane)
{
    int running = LANE_RUNNING;
    atomic_compare_exchange_strong(&lane->state, &running, LANE_RESTING);
}

/* This thread's lane for a stream, made on first use. With NULL, *refusal says whether to fail the
 * call or to leave it to the driver. */
struct lane *lane_get(CUstream stream, CUresult *refusal);

/* Takes what was launched since the last call out of the purse. */
void lane_spend(struct lane *lane);

/* Takes it out of the owning thread's grant as well. */
void lane_use_grant(struct thread *thread, struct lane *lane);

/* The caller holds meter_lock for these two. Retires the lanes of a context, or of a stream. */
void lanes_retire(const struct context *context, CUstream stream);
/* Puts lanes that have no thread and nothing to bill aside for reuse. */
void lanes_collect(void);

CUresult lane_destroy_stream(cuStreamDestroy_v2_fn real, CUstream stream);

#endif
