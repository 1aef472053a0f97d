/* Sees the calls that reach the simulator, Tranche's own among them, so that a test can count them
 * and can put threads in the order that it wants. */
#ifndef TRANCHE_TESTS_MEMORY_TAP_H
#define TRANCHE_TESTS_MEMORY_TAP_H

#include "cuda/observer.h"
#include "driver/cuda_types.h"

#include <stddef.h>

__attribute__((visibility("default"))) void tap_observe(const char *symbol, bool returning);

/* How often this thread has called the function. */
size_t tap_count(const char *symbol);

/* How many streams any thread has made with a priority, as the meter does for its probes. */
size_t tap_count_urgent_streams(void);

/* This thread will stop before or after its nth call of the function from now, until tap_let_go. */
void tap_hold(const char *symbol, bool returning, size_t nth);
bool tap_is_holding(void);
void tap_let_go(void);

/* From now on this thread asks for the card's figures after each call, as a profiler might. */
void tap_call_back(CUresult (*get_info)(size_t *free_bytes, size_t *total_bytes));

#endif
