#include "tenant/partition/stand_in.h"

#include "base/alloc.h"
#include "base/map.h"
#include "tenant/capture.h"
#include "tenant/device.h"
#include "tenant/memory/intake.h"
#include "tenant/session.h"

#include <errno.h>

static struct stand_ins everything[MOST_DEVICES];
static pthread_key_t thread_key;
static bool have_thread_key;

/* Its address tells threads apart. */
static STATIC_TLS struct stand_in *threads_recent;

/* Held for no call to the driver. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map adopted; /* by stream */
static atomic_size_t adopted_count;
static struct stand_in *unused;

static void thread_ended(void *mark)
{
    for (size_t i = 0; i < COUNT_OF(everything); i++) {
        struct stand_ins *all = &everything[i];
        if (!all->legacy || !session_attached())
            continue;
        pthread_mutex_lock(&all->lock);
        for (struct stand_in *each = all->blocking; each; each = each->next) {
            if (each->thread == (uintptr_t)mark)
                each->thread = 0;
        }
        pthread_mutex_unlock(&all->lock);
    }
}

static void prepare(void)
{
    for (size_t i = 0; i < COUNT_OF(everything); i++) {
        everything[i].lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
        everything[i].usher.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
    have_thread_key = pthread_key_create(&thread_key, thread_ended) == 0;
}

/* It is charged as the program's own would be. */
static CUresult make_stream(struct green *green, CUstream *stream)
{
    struct intake intake = intake_stream(stream);
    CUresult result = intake_begin(&intake);
    if (result != CUDA_SUCCESS)
        return result;
    result = green_enter(green);
    if (result == CUDA_SUCCESS)
        result = green_leave(green, driver.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING));
    return intake_end(&intake, result);
}

static CUresult make_event(CUevent *event)
{
    return *event ? CUDA_SUCCESS : driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
}

static CUresult open_all(struct stand_ins *all, struct green *green)
{
    CUstream legacy = NULL;
    CUresult result = make_event(&all->legacy_mark);
    if (result == CUDA_SUCCESS)
        result = make_event(&all->link);
    if (result == CUDA_SUCCESS)
        result = make_stream(green, &legacy);
    if (result == CUDA_SUCCESS) {
        all->green = green;
        all->legacy = legacy;
    }
    return result;
}

CUresult stand_ins_of(struct green *green, struct stand_ins **all)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *all = &everything[green->ordinal];
    if ((*all)->legacy)
        return CUDA_SUCCESS;
    pthread_once(&once, prepare);
    pthread_mutex_lock(&(*all)->lock);
    CUresult result = (*all)->legacy ? CUDA_SUCCESS : open_all(*all, green);
    pthread_mutex_unlock(&(*all)->lock);
    return result;
}

/* The caller holds their lock. NULL when the host is out of memory. */
static struct stand_in *add(struct stand_ins *all, CUstream stream, bool is_per_thread)
{
    int saved_errno = errno;
    pthread_mutex_lock(&registry_lock);
    if (!unused)
        unused = alloc_zeroed(1, sizeof *unused);
    struct stand_in *added = unused;
    struct map_entry entry = {.key = (uintptr_t)stream, .pointer = added};
    if (added && (is_per_thread || map_put(&adopted, entry))) {
        unused = added->next;
        added->next = all->blocking;
        added->stream = stream;
        added->is_per_thread = is_per_thread;
        added->legacy_seen = 0;
        added->has_news = false;
        added->among = all;
        all->blocking = added;
    } else {
        added = NULL;
    }
    adopted_count = adopted.count;
    pthread_mutex_unlock(&registry_lock);
    errno = saved_errno;
    return added;
}

enum stand_in_state stand_in_state(const struct stand_in *stand_in)
{
    if (capture_possible() && capture_involves(stand_in->stream))
        return STAND_IN_CAPTURED;
    CUstreamCaptureMode mode = capture_relax();
    CUresult answer = driver.cuStreamQuery(stand_in->stream);
    capture_restore(mode);
    return answer == CUDA_ERROR_NOT_READY ? STAND_IN_BUSY : STAND_IN_IDLE;
}

static struct stand_in *per_thread_of(const struct stand_ins *all, uintptr_t thread)
{
    struct stand_in *each = all->blocking;
    while (each && !(each->is_per_thread && each->thread == thread))
        each = each->next;
    return each;
}

/* An ended thread's stream serves a later one, since a thread that is ending calls no driver. Its
 * work must be over, or the later thread's would wait for it. */
static struct stand_in *find_spare(const struct stand_ins *all)
{
    struct stand_in *each = all->blocking;
    while (each && !(each->is_per_thread && !each->thread && stand_in_state(each) == STAND_IN_IDLE))
        each = each->next;
    return each;
}

static CUresult take_per_thread(struct stand_ins *all, uintptr_t thread, struct stand_in **own)
{
    *own = per_thread_of(all, thread);
    if (!*own)
        *own = find_spare(all);
    if (!*own) {
        CUstream stream = NULL;
        CUresult result = make_stream(all->green, &stream);
        if (result != CUDA_SUCCESS)
            return result;
        *own = add(all, stream, true);
        if (!*own) {
            intake_destroy_stream(driver.cuStreamDestroy_v2, stream);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    (*own)->thread = thread;
    threads_recent = *own;
    if (have_thread_key)
        pthread_setspecific(thread_key, (void *)&threads_recent);
    return CUDA_SUCCESS;
}

CUresult stand_in_of_thread(struct stand_ins *all, struct stand_in **own)
{
    uintptr_t thread = (uintptr_t)&threads_recent;
    *own = threads_recent;
    if (*own && (*own)->thread == thread && (*own)->among == all)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&all->lock);
    CUresult result = take_per_thread(all, thread, own);
    pthread_mutex_unlock(&all->lock);
    return result;
}

CUresult stand_in_name(CUstream *stream, CUstream stream0)
{
    struct green *green = NULL;
    CUresult result = stream_is_special(*stream) ? green_current(&green) : CUDA_SUCCESS;
    if (!green)
        return result;
    struct stand_ins *all = NULL;
    struct stand_in *own = NULL;
    result = stand_ins_of(green, &all);
    if (result == CUDA_SUCCESS && (*stream ? *stream : stream0) == CU_STREAM_PER_THREAD)
        result = stand_in_of_thread(all, &own);
    if (result == CUDA_SUCCESS)
        *stream = own ? own->stream : all->legacy;
    return result;
}

CUresult stand_in_adopt(CUstream *stream, unsigned flags)
{
    struct green *green = NULL;
    CUresult result = flags & CU_STREAM_NON_BLOCKING ? CUDA_SUCCESS : green_current(&green);
    if (result == CUDA_SUCCESS && !green)
        return CUDA_SUCCESS;
    struct stand_ins *all = NULL;
    if (result == CUDA_SUCCESS)
        result = stand_ins_of(green, &all);
    if (result == CUDA_SUCCESS) {
        pthread_mutex_lock(&all->lock);
        result = add(all, *stream, false) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
        pthread_mutex_unlock(&all->lock);
    }
    if (result != CUDA_SUCCESS) {
        intake_destroy_stream(driver.cuStreamDestroy_v2, *stream);
        *stream = NULL;
    }
    return result;
}

struct stand_in *stand_in_find(CUstream stream)
{
    if (adopted_count == 0 || stream_is_special(stream))
        return NULL;
    pthread_mutex_lock(&registry_lock);
    const struct map_entry *entry = map_get(&adopted, (uintptr_t)stream);
    struct stand_in *found = entry ? entry->pointer : NULL;
    pthread_mutex_unlock(&registry_lock);
    return found;
}

void stand_in_forget(struct stand_in *stand_in)
{
    struct stand_in **link = &stand_in->among->blocking;
    while (*link != stand_in)
        link = &(*link)->next;
    *link = stand_in->next;
    stand_in->among = NULL;
    stand_in->thread = 0;

    struct map_entry taken;
    pthread_mutex_lock(&registry_lock);
    map_take(&adopted, (uintptr_t)stand_in->stream, &taken);
    adopted_count = adopted.count;
    stand_in->next = unused;
    unused = stand_in;
    pthread_mutex_unlock(&registry_lock);
}

/* The events end with the primary context. */
void stand_ins_close(struct green *green)
{
    struct stand_ins *all = &everything[green->ordinal];
    if (!all->legacy)
        return;
    pthread_mutex_lock(&all->lock);
    while (all->blocking) {
        driver.cuStreamDestroy_v2(all->blocking->stream);
        stand_in_forget(all->blocking);
    }
    driver.cuStreamDestroy_v2(all->legacy);
    all->legacy = NULL;
    all->legacy_mark = all->link = NULL;
    all->legacy_calls = all->legacy_marked = 0;
    pthread_mutex_unlock(&all->lock);
}
