#include "report/plot/spool.h"

#include "base/units.h"
#include "report/plot/grow.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The file is a row of runs, each of which is sorted by itself. Replaying merges them. */
enum {
    RUN_READINGS = 1 << 16,
    WINDOW_READINGS = 128
};

struct spool {
    struct reading *run;
    size_t room;   /* a whole run, once any is stored */
    size_t held;   /* in `run`, and not in the file */
    size_t stored; /* in the file */
    int fd;
    const char *directory;
};

/* The part of a run that is being merged. */
struct window {
    struct reading readings[WINDOW_READINGS];
    size_t at;
    size_t count;
    size_t next; /* in the file */
    size_t end;
};

static int compare(const void *left, const void *right)
{
    const struct reading *a = left;
    const struct reading *b = right;
    if (a->time_ms != b->time_ms)
        return a->time_ms < b->time_ms ? -1 : 1;
    if (a->ended != b->ended)
        return a->ended ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

struct spool *spool_new(void)
{
    struct spool *spool = malloc(sizeof *spool);
    if (spool)
        *spool = (struct spool){.fd = -1};
    return spool;
}

static bool create_in(struct spool *spool, const char *directory)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/tranche-plot-XXXXXX", directory);
    spool->directory = directory;
    spool->fd = mkostemp(path, O_CLOEXEC);
    return spool->fd >= 0 && unlink(path) == 0;
}

/* /tmp comes second because it is often memory. A read-only container may have neither. */
static bool create_file(struct spool *spool)
{
    const char *chosen = getenv("TMPDIR");
    if (chosen && chosen[0])
        return create_in(spool, chosen);
    if (create_in(spool, "/var/tmp") || create_in(spool, "/tmp"))
        return true;
    spool->directory = "memory";
    spool->fd = memfd_create("tranche-plot", MFD_CLOEXEC);
    return spool->fd >= 0;
}

enum direction {
    LOAD,
    STORE
};

static bool transfer(struct spool *spool, enum direction direction, struct reading *readings,
                     size_t first, size_t count, struct error *error)
{
    char *bytes = (char *)readings;
    size_t left = count * sizeof *readings;
    off_t offset = (off_t)(first * sizeof *readings);
    bool works = spool->fd >= 0 || create_file(spool);
    while (works && left) {
        errno = EIO;
        ssize_t done = direction == STORE ? pwrite(spool->fd, bytes, left, offset)
                                          : pread(spool->fd, bytes, left, offset);
        works = done > 0;
        if (works) {
            bytes += done;
            offset += done;
            left -= (size_t)done;
        }
    }
    return works || fail(error,
                         "cannot keep the log's rows in a temporary file in %s: %m; set TMPDIR to "
                         "a directory with room for them",
                         spool->directory);
}

static void sort_run(struct reading *run, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (compare(&run[i - 1], &run[i]) > 0) {
            qsort(run, count, sizeof *run, compare);
            return;
        }
    }
}

static bool store_held(struct spool *spool, struct error *error)
{
    size_t count = spool->held;
    sort_run(spool->run, count);
    spool->held = 0;
    spool->stored += count;
    return transfer(spool, STORE, spool->run, spool->stored - count, count, error);
}

bool spool_add(struct spool *spool, const struct reading *reading, struct error *error)
{
    if (spool->held == RUN_READINGS && !store_held(spool, error))
        return false;
    struct reading *run = grown(spool->run, &spool->room, spool->held, sizeof *run);
    if (!run)
        return fail(error, "out of memory");
    spool->run = run;
    run[spool->held++] = *reading;
    return true;
}

static void edit_run(struct reading *run, size_t count, spool_editor *edit, void *context)
{
    for (size_t i = 0; i < count; i++)
        edit(context, &run[i]);
    sort_run(run, count);
}

bool spool_edit(struct spool *spool, spool_editor *edit, void *context, struct error *error)
{
    if (!spool->stored) {
        edit_run(spool->run, spool->held, edit, context);
        return true;
    }
    if (!store_held(spool, error))
        return false;
    for (size_t first = 0; first < spool->stored; first += RUN_READINGS) {
        size_t count = min_u64(RUN_READINGS, spool->stored - first);
        if (!transfer(spool, LOAD, spool->run, first, count, error))
            return false;
        edit_run(spool->run, count, edit, context);
        if (!transfer(spool, STORE, spool->run, first, count, error))
            return false;
    }
    return true;
}

static bool refill(struct spool *spool, struct window *window, struct error *error)
{
    window->at = 0;
    window->count = min_u64(WINDOW_READINGS, window->end - window->next);
    window->next += window->count;
    return transfer(spool, LOAD, window->readings, window->next - window->count, window->count,
                    error);
}

static const struct reading *head_of(const struct window *window)
{
    return &window->readings[window->at];
}

/* The heap has the window with the earliest head on top. */
static void sift_down(struct window **heap, size_t count, size_t place)
{
    struct window *window = heap[place];
    for (size_t child; (child = (2 * place) + 1) < count; place = child) {
        if (child + 1 < count && compare(head_of(heap[child + 1]), head_of(heap[child])) < 0)
            child++;
        if (compare(head_of(window), head_of(heap[child])) <= 0)
            break;
        heap[place] = heap[child];
    }
    heap[place] = window;
}

static bool merge(struct spool *spool, struct window **heap, size_t count, spool_taker *take,
                  void *context, struct error *error)
{
    for (size_t place = count; place-- > 0;)
        sift_down(heap, count, place);
    while (count) {
        struct window *top = heap[0];
        if (!take(context, head_of(top), error) ||
            (++top->at == top->count && !refill(spool, top, error)))
            return false;
        if (!top->count)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    return true;
}

static bool replay_file(struct spool *spool, spool_taker *take, void *context, struct error *error)
{
    size_t count = (spool->stored + RUN_READINGS - 1) / RUN_READINGS;
    struct window *windows = calloc(count, sizeof *windows);
    struct window **heap = calloc(count, sizeof(struct window *));
    bool works = windows && heap;
    if (!works)
        fail(error, "out of memory");
    for (size_t i = 0; works && i < count; i++) {
        heap[i] = &windows[i];
        windows[i].next = i * RUN_READINGS;
        windows[i].end = min_u64(spool->stored, (i + 1) * RUN_READINGS);
        works = refill(spool, &windows[i], error);
    }
    works = works && merge(spool, heap, count, take, context, error);
    free(heap);
    free(windows);
    return works;
}

bool spool_replay(struct spool *spool, spool_taker *take, void *context, struct error *error)
{
    if (spool->stored)
        return store_held(spool, error) && replay_file(spool, take, context, error);
    sort_run(spool->run, spool->held);
    for (size_t i = 0; i < spool->held; i++) {
        if (!take(context, &spool->run[i], error))
            return false;
    }
    return true;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->fd >= 0)
        close(spool->fd);
    free(spool->run);
    free(spool);
}
