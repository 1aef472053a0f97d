/* The model is a pool of equal cells, each free or live. */
#include "policy/holes.h"
#include "property.h"

#include <string.h>

#define FIRST_ADDRESS (UINT64_C(0x302) << 32)
#define CELL_BYTES (CHUNK_BYTES / CHUNK_CELLS)

enum {
    CHUNK_CELLS = 16,
    USED_CELLS = 8 * CHUNK_CELLS,
    MOST_ASKED_CELLS = 3 * CHUNK_CELLS,
    /* There is always room behind the last live cell. */
    CELLS = USED_CELLS + MOST_ASKED_CELLS + CHUNK_CELLS,
    STREAMS = 3
};

static bool live[CELLS];

static struct span span_at(int64_t first, int64_t cells)
{
    return (struct span){FIRST_ADDRESS + ((uint64_t)first * CELL_BYTES),
                         FIRST_ADDRESS + ((uint64_t)(first + cells) * CELL_BYTES)};
}

static int64_t cell_of(uint64_t address)
{
    return (int64_t)((address - FIRST_ADDRESS) / CELL_BYTES);
}

static uint64_t bytes_of(struct span span)
{
    return span.end - span.start;
}

static void mark(struct span span, bool value)
{
    for (int64_t cell = cell_of(span.start); cell < cell_of(span.end); cell++)
        live[cell] = value;
}

static int64_t live_cells_in(struct span span)
{
    int64_t count = 0;
    for (int64_t cell = cell_of(span.start); cell < cell_of(span.end); cell++)
        count += live[cell];
    return count;
}

static bool is_backed(int64_t cell)
{
    return live_cells_in(span_at(cell - (cell % CHUNK_CELLS), CHUNK_CELLS)) > 0;
}

static uint64_t backed_bytes(void)
{
    uint64_t bytes = 0;
    for (int64_t cell = 0; cell < CELLS; cell++)
        bytes += is_backed(cell) ? CELL_BYTES : 0;
    return bytes;
}

/* Starts the model afresh, and returns how many spans are live. They are sorted. */
static size_t scatter(struct span spans[USED_CELLS], bool overlapping)
{
    size_t count = 0;
    int64_t most_gap = any_magnitude(1, USED_CELLS);
    int64_t most_cells = any_magnitude(1, MOST_ASKED_CELLS);
    memset(live, 0, sizeof live);
    for (int64_t at = any_between(0, most_gap); count < USED_CELLS;) {
        int64_t cells = any_between(1, most_cells);
        if (at + cells > USED_CELLS)
            break;
        spans[count] = span_at(at, cells);
        mark(spans[count++], true);
        at += (overlapping && one_in(2) ? 0 : cells) + any_between(0, most_gap);
    }
    return count;
}

static void the_backed_bytes_are_the_chunks_that_spans_touch(void)
{
    struct span spans[USED_CELLS];
    size_t count = scatter(spans, true);
    EXPECT_EQUAL(spans_backed_bytes(spans, count), backed_bytes());
}

static void joined_spans_are_apart_and_cover_the_same_cells(void)
{
    struct span spans[USED_CELLS];
    size_t count = spans_join(spans, scatter(spans, true));
    for (size_t i = 0; i < count; i++) {
        EXPECT(i == 0 || spans[i - 1].end < spans[i].start);
        EXPECT_EQUAL(live_cells_in(spans[i]), bytes_of(spans[i]) / CELL_BYTES);
        mark(spans[i], false);
    }
    EXPECT_EQUAL(live_cells_in(span_at(0, CELLS)), 0);
}

static void one_byte_needs_a_whole_chunk(void **state)
{
    (void)state;
    uint64_t edge = FIRST_ADDRESS + CHUNK_BYTES;
    assert_int_equal(spans_backed_bytes(&(struct span){edge - 1, edge}, 1), CHUNK_BYTES);
    assert_int_equal(spans_backed_bytes(&(struct span){edge, edge + 1}, 1), CHUNK_BYTES);
    assert_int_equal(spans_backed_bytes(&(struct span){edge - 1, edge + 1}, 1), 2 * CHUNK_BYTES);
}

/* An allocation goes to the start of the smallest gap, and at worst to the dearest of those. */
static uint64_t growth_bytes_of(int64_t cells)
{
    uint64_t before_bytes = backed_bytes();
    uint64_t growth_bytes = 0;
    int64_t best_cells = INT64_MAX;
    for (int64_t at = 0; at <= USED_CELLS; at++) {
        int64_t end = at;
        while (end < CELLS && !live[end])
            end++;
        int64_t gap_cells = end == CELLS ? INT64_MAX : end - at;
        if ((at > 0 && !live[at - 1]) || gap_cells < cells || gap_cells > best_cells)
            continue;
        mark(span_at(at, cells), true);
        uint64_t bytes = backed_bytes() - before_bytes;
        mark(span_at(at, cells), false);
        if (gap_cells < best_cells || bytes > growth_bytes)
            growth_bytes = bytes;
        best_cells = gap_cells;
    }
    return growth_bytes;
}

static void a_survey_prices_the_smallest_gap(void)
{
    struct span spans[USED_CELLS];
    struct holes holes = {0};
    size_t count = scatter(spans, false);
    int64_t cells = any_magnitude(1, MOST_ASKED_CELLS);
    EXPECT_EQUAL(holes_survey(&holes, FIRST_ADDRESS, spans, count, (uint64_t)cells * CELL_BYTES),
                 growth_bytes_of(cells));
}

static void a_survey_lists_only_free_ranges_that_cost_nothing(void)
{
    struct span spans[USED_CELLS];
    struct holes holes = {0};
    size_t count = scatter(spans, false);
    uint64_t bytes = (uint64_t)any_magnitude(1, MOST_ASKED_CELLS) * CELL_BYTES;
    holes_add(&holes, (struct hole){span_at(0, CELLS), HOLE_FOR_ANY_STREAM});
    uint64_t growth_bytes = holes_survey(&holes, FIRST_ADDRESS, spans, count, bytes);
    EXPECT(!holes_fit(&holes, bytes, 1) || growth_bytes == 0);
    /* Filling a pool's last chunk needs one survey, and not one for each allocation. */
    EXPECT(bytes > CELL_BYTES || growth_bytes > 0 || holes_fit(&holes, bytes, 1));
    for (int i = 0; i < holes.count; i++) {
        struct span span = holes.items[i].span;
        EXPECT(FIRST_ADDRESS <= span.start && span.start < span.end && cell_of(span.end) <= CELLS);
        EXPECT_EQUAL(live_cells_in(span), 0);
        for (int64_t cell = cell_of(span.start); cell < cell_of(span.end); cell++)
            EXPECT(is_backed(cell));
        /* So that a later hole which overlaps it is caught. */
        mark(span, true);
    }
}

static void the_largest_sizes_do_not_wrap_in_a_survey(void **state)
{
    (void)state;
    struct holes holes;
    struct span span = span_at(1, 1);
    const uint64_t sizes[] = {UINT64_MAX, UINT64_MAX - FIRST_ADDRESS, UINT64_MAX - span.end,
                              UINT64_C(1) << 63};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(holes_survey(&holes, FIRST_ADDRESS, &span, 1, sizes[i]) >
                    sizes[i] - (2 * CHUNK_BYTES));
        assert_false(holes_fit(&holes, sizes[i], 1));
    }
}

static uint64_t any_stream(void)
{
    return (uint64_t)any_between(HOLE_FOR_ANY_STREAM, STREAMS);
}

static int count_at_least(const struct hole *list, int count, uint64_t bytes)
{
    int found = 0;
    for (int i = 0; i < count; i++)
        found += bytes_of(list[i].span) >= bytes;
    return found;
}

static void a_full_list_keeps_the_largest(void)
{
    struct holes holes = {0};
    struct hole added[4 * MOST_HOLES];
    for (int count = 1; count <= (int)COUNT_OF(added); count++) {
        added[count - 1] = (struct hole){
            span_at((int64_t)count * CHUNK_CELLS, any_between(0, CHUNK_CELLS)), any_stream()};
        holes_add(&holes, added[count - 1]);
        EXPECT_EQUAL(count_at_least(holes.items, holes.count, 1), holes.count);
        for (uint64_t bytes = CELL_BYTES; bytes <= CHUNK_BYTES; bytes += CELL_BYTES)
            EXPECT_EQUAL(count_at_least(holes.items, holes.count, bytes),
                         min_i64(count_at_least(added, count, bytes), MOST_HOLES));
    }
}

/* The hole that each cell is in, from 1, and the stream of each hole. */
static int hole_at[CELLS];
static uint64_t stream_of[MOST_HOLES + 1];

static void paint(struct span span, int hole)
{
    for (int64_t cell = cell_of(span.start); cell < cell_of(span.end); cell++)
        hole_at[cell] = hole;
}

static int64_t cells_of(int hole, int64_t from, int64_t to)
{
    int64_t count = 0;
    for (int64_t cell = from; cell < to; cell++)
        count += hole_at[cell] == hole;
    return count;
}

/* Of a hole that is split, the larger part is remembered. */
static void fill_in_model(int64_t first, int64_t cells)
{
    int hole = hole_at[first];
    if (!hole || cells_of(hole, first, first + cells) < cells) {
        memset(hole_at, 0, sizeof hole_at);
        return;
    }
    int64_t before = cells_of(hole, 0, first);
    int64_t after = cells_of(hole, first + cells, CELLS);
    paint(before > after ? span_at(first, cells + after) : span_at(first - before, before + cells),
          0);
}

static void expect_the_models_fits(const struct holes *holes)
{
    for (uint64_t stream = HOLE_FOR_ANY_STREAM; stream <= STREAMS; stream++) {
        int64_t most_cells = 0;
        for (int hole = 1; hole <= MOST_HOLES; hole++) {
            if (stream_of[hole] == stream || stream_of[hole] == HOLE_FOR_ANY_STREAM)
                most_cells = max_i64(most_cells, cells_of(hole, 0, CELLS));
        }
        uint64_t most_bytes = (uint64_t)most_cells * CELL_BYTES;
        EXPECT_EQUAL(holes_fit(holes, most_bytes, stream), most_cells > 0);
        EXPECT(!holes_fit(holes, most_bytes + 1, stream));
    }
}

static void holes_serve_their_streams_until_they_are_filled(void)
{
    struct span spans[USED_CELLS];
    struct holes holes = {0};
    int count = (int)min_i64((int64_t)scatter(spans, false), MOST_HOLES);
    memset(hole_at, 0, sizeof hole_at);
    for (int hole = 1; hole <= count; hole++) {
        stream_of[hole] = any_stream();
        paint(spans[hole - 1], hole);
        holes_add(&holes, (struct hole){spans[hole - 1], stream_of[hole]});
    }
    expect_the_models_fits(&holes);
    while (holes.count > 0) {
        struct span aim = holes.items[any_between(0, holes.count - 1)].span;
        int64_t first = any_between(cell_of(aim.start), cell_of(aim.end) - 1);
        int64_t cells = any_magnitude(1, cell_of(aim.end) - first + one_in(10));
        first = one_in(30) ? any_between(0, USED_CELLS) : first;
        holes_fill(&holes, span_at(first, cells));
        fill_in_model(first, cells);
        expect_the_models_fits(&holes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(the_backed_bytes_are_the_chunks_that_spans_touch, 2000),
        cmocka_unit_test(one_byte_needs_a_whole_chunk),
        PROPERTY(joined_spans_are_apart_and_cover_the_same_cells, 2000),
        PROPERTY(a_survey_prices_the_smallest_gap, 2000),
        PROPERTY(a_survey_lists_only_free_ranges_that_cost_nothing, 5000),
        cmocka_unit_test(the_largest_sizes_do_not_wrap_in_a_survey),
        PROPERTY(a_full_list_keeps_the_largest, 300),
        PROPERTY(holes_serve_their_streams_until_they_are_filled, 2000),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
