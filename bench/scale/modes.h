/* The clients of scale.py and soak.py. Each answers in lines of JSON. */
#ifndef TRANCHE_BENCH_SCALE_MODES_H
#define TRANCHE_BENCH_SCALE_MODES_H

#include "client.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

void mode_start(void);
void mode_visit(unsigned processes, unsigned period_ms);
void mode_launches(unsigned kernels);
void mode_churn(bool leaks);

/* Ends the program, naming what failed, unless it worked. */
void require(bool worked, const char *what);

/* The next line of stdin, or NULL at its end. */
const char *await_order(void);

/* A preload that failed to load adds nothing, and must not pass for a fast one. */
const char *json_intercepted(void);

int64_t cpu_time_ns(clockid_t whose);

#endif
