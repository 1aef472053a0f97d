/* What the programs that time driver calls share. */
#ifndef TRANCHE_BENCH_PROBE_H
#define TRANCHE_BENCH_PROBE_H

/* The library's own definition of a function, whatever is preloaded; NULL if it has none. */
void *own_symbol(void *library, const char *name);

/* The same for the CUDA driver. Exits with status 1 if it has none. */
void *drivers_own(const char *name);

/* Pins this thread only, so call it after the threads of the driver or a limiter have started. */
void stay_on_this_cpu(void);

#endif
