/* Every process writes the whole container's totals into the first entry, so none needs a lock or
 * an entry of its own, and one that was killed is taken out by the others. */
#include "tenant/hami/cache.h"

#include "base/clock.h"
#include "base/futex.h"
#include "config/text.h"
#include "driver/nvml_uuid.h"
#include "ledger/file.h"
#include "ledger/glance.h"
#include "tenant/hami/cache_layout.h"
#include "tenant/hami/container.h"
#include "tenant/session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define WRITE_EVERY_NS SECOND_NS

_Static_assert((int)CACHE_CARDS == (int)LEDGER_MOST_GPUS, "each GPU has an entry");

/* The part of the file that follows its head. */
struct figures {
    struct cache_cards cards;
    struct cache_process totals;
};

static struct tenant_view view;
static int64_t viewed_ns;
static uint64_t viewed_gpu_ns[LEDGER_MOST_GPUS];

bool cache_is_wanted(void)
{
    struct span path = span_of(container_share()->cache_path);
    return span_take_suffix(&path, ".cache");
}

static bool take_view(void)
{
    const struct ledger *ledger = &session.presences[container_level()].ledger;
    struct glance glance;
    struct error ignored;
    bool alive = false;
    if (file_is_record(ledger->lease_fd, ledger))
        return ledger_view(ledger, &view, &ignored);
    if (!glance_open_held(&glance, ledger, &ignored))
        return false;
    bool viewed = ledger_view_kept(glance.fd, &view, &alive, &ignored);
    glance_close(&glance);
    return viewed;
}

static void describe_card(struct cache_cards *cards, size_t i, const struct usage *usage)
{
    uint32_t cap_ppm = usage->limits.compute_ppm ? usage->limits.compute_ppm : WHOLE_PPM;
    (void)snprintf(cards->uuids[i], CACHE_UUID_BYTES, "%s",
                   nvml_uuid_format(usage->uuid.bytes, usage->is_instance).text);
    cards->quota_bytes[i] = limits_quota_bytes(&usage->limits, usage->card_bytes);
    cards->cap_percent[i] = (cap_ppm + PERCENT_PPM - 1) / PERCENT_PPM;
}

/* Returns whether the container has worked since the last view. */
static bool describe(struct figures *figures, bool is_empty, int64_t now_ns)
{
    bool worked = false;
    uint64_t elapsed_ns = (uint64_t)max_i64(now_ns - viewed_ns, 1);
    *figures = (struct figures){.cards.count = view.gpu_count, .totals.counts = 1};
    for (size_t i = 0; i < view.gpu_count; i++) {
        const struct usage *usage = &view.gpus[i];
        uint64_t busy_ns = viewed_ns ? excess_u64(usage->gpu_ns, viewed_gpu_ns[i]) : 0;
        uint64_t context_bytes = usage->kind_bytes[MEMORY_CONTEXTS];
        viewed_gpu_ns[i] = usage->gpu_ns;
        worked |= busy_ns > 0;
        describe_card(&figures->cards, i, usage);
        if (is_empty)
            continue;
        figures->totals.activity[i].percent =
            ((100 * min_u64(busy_ns, elapsed_ns)) + (elapsed_ns / 2)) / elapsed_ns;
        figures->totals.memory[i] =
            (struct cache_memory){.context_bytes = context_bytes,
                                  .buffer_bytes = excess_u64(usage->memory_bytes, context_bytes),
                                  .total_bytes = usage->memory_bytes};
    }
    viewed_ns = now_ns;
    return worked;
}

static bool put(int fd, const void *part, size_t bytes, size_t offset)
{
    return pwrite(fd, part, bytes, (off_t)offset) == (ssize_t)bytes;
}

#define PUT_FIELD(fd, from, field)               \
    put(fd, &(from)->field, sizeof(from)->field, \
        offsetof(struct cache, tail) + offsetof(struct cache_tail, field))

static int32_t rank_of(enum priority priority)
{
    return PRIORITY_HIGH - (int32_t)(priority ? priority : PRIORITY_NORMAL);
}

/* The monitor maps the file once it has the magic number, and keeps the mapping. So that number
 * comes last, and the file is never replaced. The locks are for a HAMi-core that takes it over. */
static bool start_file(int fd)
{
    struct cache_head head = {.magic = CACHE_MAGIC, .major = CACHE_MAJOR, .minor = CACHE_MINOR};
    struct cache_tail tail = {.caps_are_on = 1};
    sem_init(&head.lock, 1, 1);
    sem_init(&tail.lock, 1, 1);
    fchmod(fd, 0666);
    return put(fd, &tail, sizeof tail, offsetof(struct cache, tail)) &&
           put(fd, &head, sizeof head, 0);
}

static bool prepare_file(int fd)
{
    struct stat status = {0};
    int32_t magic = 0;
    if (!file_stat(fd, &status) || pread(fd, &magic, sizeof magic, 0) < 0)
        return false;
    if (!S_ISREG(status.st_mode) || (magic != 0 && magic != CACHE_MAGIC)) {
        errno = EEXIST;
        return false;
    }
    return (magic && status.st_size >= (off_t)sizeof(struct cache)) || start_file(fd);
}

static bool write_figures(int fd, const struct figures *figures, bool worked)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    struct cache_tail tail = {.process_count = 1,
                              .launched = CACHE_JUST_LAUNCHED,
                              .priority = rank_of(view.spec.limits.priority),
                              .launched_at_s = now.tv_sec};
    return put(fd, figures, sizeof *figures, offsetof(struct cache, cards)) &&
           PUT_FIELD(fd, &tail, process_count) && PUT_FIELD(fd, &tail, priority) &&
           (!worked || (PUT_FIELD(fd, &tail, launched) && PUT_FIELD(fd, &tail, launched_at_s)));
}

static void write_file(bool is_ending, int64_t now_ns)
{
    static bool reported;
    struct figures figures;
    if (!take_view()) {
        viewed_ns = now_ns;
        return;
    }
    bool worked = describe(&figures, is_ending && view.member_count <= 1, now_ns);

    /* Where fs.protected_regular is on, O_CREAT fails on another user's file. */
    const char *path = container_share()->cache_path;
    int fd = file_open(path, O_RDWR);
    if (fd < 0 && errno == ENOENT)
        fd = file_open(path, O_RDWR | O_CREAT);
    if (!(fd >= 0 && prepare_file(fd) && write_figures(fd, &figures, worked)) && !reported) {
        struct error cause;
        fail(&cause, errno == EEXIST ? "it is damaged, or is no cache" : "%m");
        log_line(LOG_WARN, "cannot write %s: %s; limits hold, but HAMi's monitor has no figures",
                 path, cause.text);
        reported = true;
    }
    if (fd >= 0)
        close(fd);
}

int64_t cache_tick(int64_t now_ns)
{
    if (!cache_is_wanted())
        return FUTEX_FOREVER;
    if (!viewed_ns || now_ns - viewed_ns >= WRITE_EVERY_NS)
        write_file(false, now_ns);
    return viewed_ns + WRITE_EVERY_NS - now_ns;
}

void cache_finish(void)
{
    if (cache_is_wanted())
        write_file(true, clock_now_ns());
}
