/* What the load program can do. Each mode prints JSON, one object a line, with times in seconds of
 * CLOCK_MONOTONIC. */
#ifndef TRANCHE_BENCH_MODES_H
#define TRANCHE_BENCH_MODES_H

#include "shapes.h"

/* With a duration of 0, reports that it is ready and then reads the duration from stdin. */
void mode_shape(const Shape *shape, double iterations_per_us, double duration_s);

void mode_calibrate(void);
void mode_launches(unsigned pairs);
void mode_startup(void);

/* Exits with status 2 unless the text is a number above 0 and at most `most`. */
double positive_number(const char *what, const char *text, double most);

#endif
