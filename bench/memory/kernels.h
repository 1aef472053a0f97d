/* Modules that take device memory with no allocation call. No kernel has a loop. */
#ifndef TRANCHE_BENCH_MEMORY_KERNELS_H
#define TRANCHE_BENCH_MEMORY_KERNELS_H

/* big_stack(u32 offset) has a stack of 16 KiB. */
extern const char stack_ptx[];

/* use_heap(u64 bytes) calls malloc, which makes the driver set up the heap. */
extern const char heap_ptx[];

/* The global `table` has 64 MiB, and use_table(u64 offset) writes to it. */
extern const char table_ptx[];

#endif
