#include "tenant/bill.h"

#include "base/clock.h"
#include "tenant/holdup.h"

#define SURPRISE_NS (2 * MILLISECOND_NS)

static struct device *device_of(const struct lane *lane)
{
    return lane->context->device;
}

/* The purse has paid `predicted_ns` for this work already. */
static void replace_prediction(struct lane *lane, int64_t predicted_ns, int64_t billed_ns)
{
    lane_spend(lane);
    purse_spend(&device_of(lane)->purse, billed_ns - predicted_ns);
}

static int64_t unbilled_ns(const struct lane *lane, int64_t issued_ns)
{
    return max_i64(issued_ns - atomic_load(&lane->settled_ns), 0);
}

/* Settles this much of another lane's predictions, for launches that a stretch of ours will bill.
 */
static int64_t take_over(struct lane *other, int64_t predicted_ns)
{
    lane_spend(other);
    atomic_fetch_add(&other->settled_ns, predicted_ns);
    return predicted_ns;
}

/* A handover names only the lane that made the stream's last mark, and none that was timing a
 * launch. Other threads' launches show as a stretch that outlasts its predictions. Returns the
 * predictions that it takes over; each lane keeps one nanosecond, in case its launches are still to
 * come. */
static int64_t absorb_unmarked(const struct lane *lane, int64_t excess_ns)
{
    int64_t taken_ns = 0;
    for (struct lane *other = lanes; other && taken_ns < excess_ns; other = other->next) {
        if (other == lane || other->stream != lane->stream || !lanes_interlock(lane, other))
            continue;
        int64_t left_ns = unbilled_ns(other, atomic_load(&other->issued_ns)) - 1;
        if (left_ns > 0 && !lane_has_marks(other))
            taken_ns += take_over(other, min_i64(left_ns, excess_ns - taken_ns));
    }
    return taken_ns;
}

static int64_t absent_ns(const struct lane *lane, int64_t from_ns, int64_t to_ns)
{
    return absences_within_ns(&lane->context->probe.absences, from_ns, to_ns);
}

/* The work ran only while the context had the GPU, and is entered there, or streams that overlap
 * would together fill the others' time slices again. */
static int64_t bill_present(const struct lane *lane, struct interval work, int64_t now_ns)
{
    int64_t present_ns = work.to_ns - work.from_ns - absent_ns(lane, work.from_ns, work.to_ns);
    if (present_ns == work.to_ns - work.from_ns)
        return device_bill(device_of(lane), work, now_ns);
    double density = (double)min_i64(work.busy_ns, present_ns) / (double)max_i64(present_ns, 1);
    int64_t billed_ns = 0;
    for (int64_t at_ns = work.from_ns; at_ns < work.to_ns;) {
        struct presence_span span =
            absences_next_span(&lane->context->probe.absences, at_ns, work.to_ns);
        int64_t busy_ns = (int64_t)(density * (double)(span.to_ns - span.from_ns));
        billed_ns += device_bill(device_of(lane),
                                 (struct interval){span.from_ns, span.to_ns, busy_ns}, now_ns);
        at_ns = span.to_ns;
    }
    return billed_ns;
}

static void bill_stretch(struct lane *lane, struct stretch *stretch, int64_t now_ns)
{
    struct device *device = device_of(lane);
    struct progress *progress = &lane->progress;
    stretch->absent_ns = absent_ns(lane, stretch->from_ns, stretch->to_ns);
    stretch->solid_absent_ns =
        absent_ns(lane, max_i64(stretch->from_ns, stretch->solid_from_ns), stretch->to_ns);
    stretch_correct(stretch, progress->sample, &device->corrections);
    progress->sample = (struct sample){0};
    progress->cursor_ns = max_i64(progress->cursor_ns, stretch->to_ns);
    if (stretch->predicted_ns == 0 && !progress->unpredicted)
        return;
    int64_t cost_ns = stretch_cost_ns(stretch, &device->corrections);
    int64_t billed_ns =
        bill_present(lane, (struct interval){stretch->from_ns, stretch->to_ns, cost_ns}, now_ns);
    int64_t absorbed_ns = absorb_unmarked(lane, stretch_solid_ns(stretch) - stretch->predicted_ns);
    replace_prediction(lane, stretch->predicted_ns + absorbed_ns, billed_ns);
    atomic_fetch_add(&lane->settled_ns, stretch->predicted_ns - progress->adopted_ns);
    progress->adopted_ns = 0;
}

/* The predictions in the stretch that ends where the lane's sum was `issued_ns`. */
static int64_t stretch_predicted_ns(const struct lane *lane, int64_t issued_ns)
{
    return unbilled_ns(lane, issued_ns) + lane->progress.adopted_ns;
}

static int64_t stretch_from_ns(const struct lane *lane, int64_t run_ns)
{
    const struct progress *progress = &lane->progress;
    if (progress->adopted_ns > 0)
        run_ns = min_i64(run_ns, progress->adopted_from_ns);
    return max_i64(progress->cursor_ns, run_ns);
}

int64_t bill_predicted_end_ns(const struct lane *lane, const struct mark *mark)
{
    int64_t reached_ns =
        stretch_from_ns(lane, mark->run_ns) + stretch_predicted_ns(lane, mark->before_ns);
    return max_i64(reached_ns, mark->made_ns) + mark->prediction.cost_ns;
}

void bill_adopt(struct lane *lane, const struct handover *handover)
{
    struct progress *progress = &lane->progress;
    struct lane *other = handover->lane;
    if (other->progress.cursor_ns > progress->cursor_ns) {
        progress->cursor_ns = other->progress.cursor_ns;
        progress->stalls_ns = other->progress.stalls_ns;
        struct sample older = progress->sample;
        progress->sample = other->progress.sample;
        other->progress.sample = older;
    }
    progress->unpredicted = true;
    other->finished_ns = max_i64(other->finished_ns, handover->issued_ns);
    int64_t left_ns = unbilled_ns(other, handover->issued_ns);
    if (left_ns > 0) {
        progress->adopted_ns += take_over(other, left_ns);
        progress->adopted_from_ns = handover->run_ns;
    }
}

void bill_unmarked(struct lane *lane, int64_t issued_ns, int64_t from_ns, int64_t solid_from_ns,
                   int64_t to_ns)
{
    struct stretch stretch = {.from_ns = stretch_from_ns(lane, from_ns),
                              .to_ns = to_ns,
                              .solid_from_ns = solid_from_ns,
                              .predicted_ns = stretch_predicted_ns(lane, issued_ns)};
    bill_stretch(lane, &stretch, clock_now_ns());
}

static struct stretch stretch_before(const struct lane *lane, const struct mark *mark,
                                     int64_t reached_ns)
{
    struct stretch stretch = {.from_ns = stretch_from_ns(lane, mark->run_ns),
                              .to_ns = reached_ns - lane->context->event_ns,
                              .predicted_ns = stretch_predicted_ns(lane, mark->before_ns)};
    stretch.solid_from_ns =
        stretch_solid_from_ns(&stretch, mark->called_ns ? mark->called_ns : mark->closed_ns,
                              lane_stall_ns(lane, mark->stalls_after_ns, mark->synced_stalls_ns));
    return stretch;
}

/* Bills the running launch from the cursor on. The purse pays only for what exceeds the
 * prediction, until the end shows whether it was too high. */
static void bill_launch_until(struct lane *lane, const struct mark *mark, int64_t to_ns,
                              int64_t now_ns)
{
    struct progress *progress = &lane->progress;
    struct interval work = {progress->cursor_ns, to_ns, to_ns - progress->cursor_ns};
    int64_t paid_ns = max_i64(progress->running_ns, mark->prediction.cost_ns);
    progress->running_ns += bill_present(lane, work, now_ns);
    progress->cursor_ns = max_i64(progress->cursor_ns, to_ns);
    replace_prediction(lane, paid_ns, max_i64(progress->running_ns, paid_ns));
}

void bill_running(struct lane *lane, const struct mark *mark, int64_t start_ns, int64_t now_ns)
{
    if (!lane->progress.started) {
        struct stretch stretch = stretch_before(lane, mark, start_ns);
        bill_stretch(lane, &stretch, now_ns);
        lane->progress.started = true;
        lane->progress.cursor_ns =
            mark->runs_while_call ? start_ns : max_i64(start_ns, mark->returned_ns);
    }
    bill_launch_until(lane, mark, probe_known_until_ns(lane->context, now_ns), now_ns);
}

/* Our own wait would be learned as the launch's cost, and make the next wait longer. It may also
 * just have grown, so a known kind still learns a part. */
static void learn(const struct lane *lane, const struct mark *mark, int64_t cost_ns, int64_t end_ns)
{
    int64_t plausible_ns = (2 * mark->prediction.cost_ns) + SURPRISE_NS;
    bool at_stake =
        atomic_load(&device_of(lane)->purse.held) || lane->context->probe.has_neighbours;
    enum cost_stakes stakes = at_stake ? COST_AT_STAKE : COST_AT_EASE;
    if (cost_ns <= plausible_ns || !holdup_may_explain(lane, mark->closed_ns, end_ns))
        costs_learn(mark->hash, cost_ns, stakes);
    else if (mark->prediction.measured)
        costs_learn(mark->hash, plausible_ns, stakes);
}

static struct sample finish_launch(struct lane *lane, const struct mark *mark, int64_t start_ns,
                                   int64_t end_ns, int64_t now_ns)
{
    struct progress *progress = &lane->progress;
    struct pair pair = {.opened_ns = mark->made_ns,
                        .called_ns = mark->called_ns,
                        .returned_ns = mark->returned_ns,
                        .closed_ns = mark->closed_ns,
                        .start_ns = start_ns,
                        .end_ns = end_ns,
                        .predicted_ns = mark->prediction.cost_ns,
                        .predicted = mark->prediction.measured,
                        .runs_while_call = mark->runs_while_call};
    int64_t cost_ns = pair_cost_ns(&pair, lane->context->event_ns);
    if (!progress->started)
        progress->cursor_ns = end_ns - cost_ns;
    bill_launch_until(lane, mark, end_ns, now_ns);
    replace_prediction(lane, max_i64(progress->running_ns, pair.predicted_ns),
                       progress->running_ns);
    atomic_fetch_add(&lane->settled_ns, unbilled_ns(lane, mark->before_ns + pair.predicted_ns));
    struct sample sample = {end_ns - cost_ns, end_ns, 0};
    cost_ns = absences_discount_ns(&lane->context->probe.absences, sample.from_ns, end_ns,
                                   pair.predicted_ns);
    learn(lane, mark, cost_ns, end_ns);
    sample.correction_ns =
        cost_correction_ns(mark->prediction.cost_ns, cost_ns, mark->prediction.chance);
    if (probe_discredits(lane->context, sample, pair.predicted_ns))
        sample.correction_ns = 0;
    return sample;
}

void bill_drop_overruns(struct context *context)
{
    struct corrections *corrections = &context->device->corrections;
    corrections->owed_ns = min_i64(corrections->owed_ns, 0);
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        struct sample *sample = &lane->progress.sample;
        if (lane->context == context)
            sample->correction_ns = min_i64(sample->correction_ns, 0);
    }
}

void bill_mark(struct lane *lane, const struct mark *mark, int64_t start_ns, int64_t end_ns,
               int64_t now_ns)
{
    if (!lane->progress.started) {
        struct stretch stretch = stretch_before(lane, mark, start_ns);
        bill_stretch(lane, &stretch, now_ns);
    }
    struct sample sample = {0};
    if (mark->kind == MARK_TIMED)
        sample = finish_launch(lane, mark, start_ns, end_ns, now_ns);
    lane->progress = (struct progress){
        .cursor_ns = end_ns, .stalls_ns = mark->stalls_before_ns, .sample = sample};
}
