#include "tenant/blind.h"

#include "base/log.h"
#include "tenant/capture.h"
#include "tenant/mark.h"
#include "tenant/settle.h"

/* One count holds both: samples lost in a row, and from there on the launches taken since. */
enum {
    DOUBTFUL_FROM = 8,
    BLIND_FROM = DOUBTFUL_FROM + 3
};

static atomic_uint *count_of(struct lane *lane)
{
    static atomic_uint laneless;
    return lane ? &lane->context->blindness : &laneless;
}

static bool count_within(atomic_uint *count, unsigned from, unsigned below)
{
    unsigned seen = atomic_load_explicit(count, memory_order_relaxed);
    return seen >= from && seen < below && atomic_compare_exchange_strong(count, &seen, seen + 1) &&
           seen + 1 == below;
}

void blind_note_lost(struct lane *lane)
{
    count_within(count_of(lane), 0, DOUBTFUL_FROM);
}

void blind_note_launch(struct lane *lane)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (count_within(count_of(lane), DOUBTFUL_FROM, BLIND_FROM) &&
        !atomic_flag_test_and_set(&reported))
        log_line(LOG_WARN, "the driver will not time this program's launches, so GPU time is "
                           "under-counted");
}

void blind_note_read(struct context *context)
{
    if (atomic_load_explicit(&context->blindness, memory_order_relaxed) != 0)
        atomic_store(&context->blindness, 0);
}

static bool is_blind(struct lane *lane)
{
    return atomic_load_explicit(count_of(lane), memory_order_relaxed) >= BLIND_FROM;
}

/* As with no context, a bad handle or a kernel's fault. The program must get that error. */
static bool driver_will_refuse(CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    return !capture_ask(stream, &result) && result != CUDA_SUCCESS && !driver_broke(result);
}

CUresult blind_check(struct lane *lane, CUstream stream)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    if (!is_blind(lane) || !session_has_cap() || driver_will_refuse(stream))
        return CUDA_SUCCESS;
    /* A pair with nothing between shows when the driver has recovered. */
    if (lane) {
        mark_add(lane, MARK_BLANK);
        settle_try();
        if (!is_blind(lane))
            return CUDA_SUCCESS;
    }
    if (!atomic_flag_test_and_set(&reported))
        log_line(LOG_ERROR,
                 "the cap on GPU time cannot be kept while the driver times no launches, "
                 "so those of unknown cost are refused");
    return CUDA_ERROR_OPERATING_SYSTEM;
}
