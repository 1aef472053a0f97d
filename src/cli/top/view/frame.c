#include "cli/top/view/view.h"

#include "base/clock.h"
#include "cli/sentence.h"
#include "cli/top/view/brief.h"
#include "report/cells.h"
#include "report/notices.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The caller frees the text, which is NULL when memory runs out. */
static char *notices_of(const struct feed *feed)
{
    char *text = NULL;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return NULL;
    for (size_t i = 0; feed->ready && feed->tenants && i < feed->cards.gpu_count; i++)
        notices_print(feed->tenants, &feed->cards.gpus[i], out);
    (void)fclose(out);
    return text;
}

static size_t count_paragraphs(const char *notices)
{
    size_t count = 0;
    for (const char *at = notices; *at; at++)
        count += *at == '\n' && (at == notices || at[-1] == '\n');
    return count;
}

/* A tenant has a row for each of its GPUs, and those are neighbours. */
static size_t count_tenants(const struct snapshot *snapshot)
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->tenant_count; i++) {
        const struct tenant_row *row = &snapshot->tenants[i];
        count +=
            i == 0 || row->uid != row[-1].uid || strcmp(row->name.text, row[-1].name.text) != 0;
    }
    return count;
}

static void put_count(struct canvas *canvas, struct place *at, enum style style, size_t count,
                      const char *noun)
{
    char text[64];
    (void)snprintf(text, sizeof text, "  %zu %s%s", count, noun, count == 1 ? "" : "s");
    canvas_put(canvas, at, style, text);
}

static void put_gpu_counts(struct canvas *canvas, struct place *at, const struct snapshot *cards)
{
    size_t instances = 0;
    for (size_t i = 0; i < cards->gpu_count; i++)
        instances += cards->gpus[i].instance.exists;
    put_count(canvas, at, STYLE_PLAIN, cards->gpu_count - instances, "GPU");
    if (instances)
        put_count(canvas, at, STYLE_PLAIN, instances, "instance");
}

/* The host, the pace and the time, or as many of the last ones as fit. */
static void put_setting(struct canvas *canvas, struct place at, const struct feed *feed,
                        const struct view *view)
{
    char host[HOST_NAME_MAX + 1] = "";
    char clock[16] = "";
    time_t now = time(NULL);
    struct tm local;
    (void)gethostname(host, sizeof host - 1);
    if (localtime_r(&now, &local))
        (void)strftime(clock, sizeof clock, "%T", &local);
    struct error text = {""};
    sentence_add(&text, "  %s", host);
    if (view->live)
        sentence_add(&text, "  every %s",
                     brief_duration(known_if(true, (uint64_t)feed->pace.interval_ns)).text);
    sentence_add(&text, "  %s", clock);
    const char *rest = text.text;
    while (rest && at.column + glyphs_columns(rest) > canvas->columns)
        rest = strstr(rest + 1, "  ");
    if (rest) {
        at.column = canvas->columns - glyphs_columns(rest);
        canvas_put(canvas, &at, STYLE_FAINT, rest);
    }
}

static void draw_title(struct canvas *canvas, const struct feed *feed, const struct view *view,
                       size_t notice_count)
{
    struct place at = canvas_add(canvas, 1);
    canvas_put(canvas, &at, STYLE_TITLE, "tranche top");
    if (feed->ready && !feed_is_stale(feed))
        put_gpu_counts(canvas, &at, &feed->cards);
    if (feed->ready && feed->tenants)
        put_count(canvas, &at, STYLE_PLAIN, count_tenants(feed->tenants), "tenant");
    if (notice_count)
        put_count(canvas, &at, STYLE_WARNING, notice_count, "notice");
    put_setting(canvas, at, feed, view);
}

static struct short_text whole_seconds(int64_t ns)
{
    return brief_duration(known_if(true, (uint64_t)(ns - (ns % SECOND_NS))));
}

static void draw_troubles(struct canvas *canvas, const struct feed *feed)
{
    struct error text = {""};
    int64_t stuck_ns = feed_stuck_ns(feed);
    if (stuck_ns)
        sentence_add(&text, "NVML has not answered for %s.", whole_seconds(stuck_ns).text);
    else if (feed->why_no_cards.text[0])
        sentence_add(&text, "The GPUs cannot be read: %s.", feed->why_no_cards.text);
    if (text.text[0] && feed->cards.gpu_count)
        canvas_say(canvas, STYLE_ALARM, "STALE: GPUs and processes are as of %s ago. %s",
                   whole_seconds(clock_now_ns() - feed->cards.taken_ns).text, text.text);
    else if (text.text[0])
        canvas_say(canvas, STYLE_ALARM, "%s", text.text);
    for (size_t i = 0; !text.text[0] && i < feed->cards.gpu_count; i++) {
        const struct gpu_row *gpu = &feed->cards.gpus[i];
        if (gpu_busy_percent(gpu).state == SENSOR_FAILED && !gpu->used_bytes.known)
            canvas_say(canvas, STYLE_ALARM, "GPU %s does not answer.", cell_index(gpu).text);
    }
    if (!feed->tenants)
        canvas_say(canvas, STYLE_ALARM, "The tenants cannot be read: %s.",
                   feed->why_no_tenants.text);
    else if (feed->tenants->tenant_trouble.text[0])
        canvas_say(canvas, STYLE_WARNING, "Warning: %s.", feed->tenants->tenant_trouble.text);
}

static void draw_ceilings(struct canvas *canvas, const struct snapshot *tenants)
{
    for (size_t i = 0; i < tenants->ceiling_count; i++) {
        const struct tenant_row *row = &tenants->ceilings[i];
        struct error text = {""};
        if (row->limit_bytes.known)
            sentence_add(&text, " hold %s of a ceiling of %s%s", cell_bytes(row->used_bytes).text,
                         cell_bytes(row->limit_bytes).text, row->compute_ppm.known ? ", and" : "");
        if (row->compute_ppm.known)
            sentence_add(&text, " may use %s of the time", cell_percent(row->compute_ppm).text);
        if (text.text[0])
            canvas_say(canvas, STYLE_FAINT, "On GPU %s, the tenants of %s%s.", cell_gpu(row).text,
                       label_of_user(row->uid).text, text.text);
    }
    if (tenants->ceiling_count)
        canvas_add(canvas, 1);
}

static void draw_notices(struct canvas *canvas, char *notices)
{
    char *rest = notices + strspn(notices, "\n");
    while (rest && *rest)
        canvas_say(canvas, STYLE_WARNING, "%s", strsep(&rest, "\n"));
    if (notices[0])
        canvas_add(canvas, 1);
}

struct frame_parts view_frame(struct canvas *canvas, const struct feed *feed,
                              const struct view *view)
{
    struct frame_parts parts = {0};
    char *notices = notices_of(feed);
    canvas->out_of_memory |= !notices;
    if (!notices)
        return parts;
    draw_title(canvas, feed, view, count_paragraphs(notices));
    if (feed->ready) {
        draw_troubles(canvas, feed);
        parts.troubles_end = canvas->count;
        canvas_add(canvas, 1);
        view_gpus(canvas, feed, view);
        parts.gpus_end = canvas->count;
        view_tenants(canvas, feed, view);
        if (feed->tenants)
            draw_ceilings(canvas, feed->tenants);
        view_waiters(canvas, feed, view);
        view_unmanaged(canvas, feed, view);
        draw_notices(canvas, notices);
        canvas_drop_last(canvas);
    }
    free(notices);
    return parts;
}
