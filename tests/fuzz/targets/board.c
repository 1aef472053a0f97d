/* A turn board whose other seats hold anything, with or without a check that holds, and the
 * decision that a process makes from it. */
#include "ledger/board.h"
#include "fuzz.h"
#include "ledger/file.h"
#include "ledger/record.h"
#include "policy/turns/order.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define NOW_NS (1000 * SECOND_NS)

enum {
    OTHERS = 4
};

static struct board board;
static int others_fd = -1;

static void set_up(void)
{
    struct ledger beside = {0};
    struct error error;
    (void)snprintf(beside.path, sizeof beside.path, "%s/record", fuzz_directory());
    board_init(&board, &beside, &(struct gpu_uuid){{1}});
    EXPECT(board_open(&board, &error) && board.index == 0);
    others_fd = file_open(board.path, O_RDWR);
    for (int i = 1; i <= OTHERS; i++)
        EXPECT(file_lock(others_fd, RECORD_FIRST_SLOT_BYTE + i, F_WRLCK));
}

static struct seat seat_of(uint64_t tenant)
{
    return (struct seat){.tenant = tenant,
                         .family = tenant / 2,
                         .active_ns = NOW_NS,
                         .since_ns = NOW_NS - MILLISECOND_NS,
                         .pledge_ppm = 200000,
                         .guarantee_ppm = 100000,
                         .weight_ppm = 100000,
                         .duty_ppm = 500000,
                         .state = (uint8_t)(tenant % (SEAT_RESTING + 1)),
                         .priority = PRIORITY_NORMAL};
}

static void write_others(const uint8_t *data, size_t bytes)
{
    struct seat seats[OTHERS];
    struct region regions[OTHERS];
    for (size_t i = 0; i < OTHERS; i++) {
        seats[i] = seat_of(5 + i);
        regions[i] = (struct region){&seats[i], sizeof *seats};
    }
    fuzz_edit(regions, OTHERS, data, bytes);
    for (size_t i = 0; i < OTHERS; i++) {
        if (!seats[i].check)
            seat_seal(&seats[i]);
    }
    EXPECT(pwrite(others_fd, seats, sizeof seats, 2 * sizeof *seats) == sizeof seats);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (others_fd < 0)
        set_up();
    write_others(data, bytes);
    struct board_reading reading = board_read(&board, NOW_NS);
    EXPECT(reading.company.count <= OTHERS && (bytes || reading.company.count == OTHERS));
    for (size_t i = 0; i < reading.company.count; i++)
        EXPECT(seat_is_whole(&reading.company.seats[i]));
    for (uint64_t tenant = 0; tenant <= SEAT_RESTING; tenant++) {
        struct seat own = seat_of(tenant);
        own.family = 2;
        own.priority = (uint8_t)(PRIORITY_LOW + (bytes % 3));
        struct need need = {.asks = true, .waits = true, .works = true};
        struct decision decision = order_decide(&own, need, reading.company);
        /* Whatever the others say, ours stays a seat that they would read, and we wait briefly. */
        EXPECT(seat_is_known(&own, NOW_NS));
        EXPECT(decision.depth_ns >= 0 && decision.not_before_ns <= NOW_NS + SECOND_NS);
        EXPECT(order_awaited_since_ns(&own, reading.company) >= 0);
    }
    return 0;
}
