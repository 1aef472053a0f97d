#include "tap.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    MOST_SYMBOLS = 512 /* more than the simulator has */
};

static _Thread_local struct counter {
    const char *symbol;
    size_t calls;
} counters[MOST_SYMBOLS];

static _Thread_local struct {
    char symbol[64];
    bool returning;
    size_t calls_left;
} stop;

static _Thread_local CUresult (*callback)(size_t *, size_t *);
static _Thread_local bool in_callback;
static atomic_bool holding;
static atomic_size_t urgent_streams;

/* The symbol's, or else an unused one. */
static struct counter *counter_of(const char *symbol)
{
    struct counter *counter = counters;
    while (counter->symbol && strcmp(counter->symbol, symbol) != 0)
        counter++;
    return counter;
}

void tap_observe(const char *symbol, bool returning)
{
    if (!returning) {
        struct counter *counter = counter_of(symbol);
        *counter = (struct counter){symbol, counter->calls + 1};
        urgent_streams += strcmp(symbol, "cuStreamCreateWithPriority") == 0;
    }
    if (stop.calls_left && returning == stop.returning && strcmp(symbol, stop.symbol) == 0 &&
        --stop.calls_left == 0) {
        for (holding = true; holding;)
            nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    if (returning && callback && !in_callback) {
        in_callback = true;
        callback(&(size_t){0}, &(size_t){0});
        in_callback = false;
    }
}

size_t tap_count(const char *symbol)
{
    return counter_of(symbol)->calls;
}

size_t tap_count_urgent_streams(void)
{
    return urgent_streams;
}

void tap_hold(const char *symbol, bool returning, size_t nth)
{
    snprintf(stop.symbol, sizeof stop.symbol, "%s", symbol);
    stop.returning = returning;
    stop.calls_left = nth;
}

bool tap_is_holding(void)
{
    return holding;
}

void tap_let_go(void)
{
    holding = false;
}

void tap_call_back(CUresult (*get_info)(size_t *free_bytes, size_t *total_bytes))
{
    callback = get_info;
}
