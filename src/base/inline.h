/* How the compiler is to lay out the few calls that programs make by the million. The driver's own
 * work pushes our code out of the nearest cache each time, so every jump to another place costs. */
#ifndef TRANCHE_BASE_INLINE_H
#define TRANCHE_BASE_INLINE_H

/* Everything that the function calls is inlined into it, at any depth, except what is RARE or
 * OUT_OF_LINE. */
#define FREQUENT __attribute__((flatten))

#define RARE __attribute__((cold, noinline))

/* Off the usual way through a frequent call, but too common elsewhere to be compiled for size. */
#define OUT_OF_LINE __attribute__((noinline))

/* A plain expectation means nine in ten, and a row of those is taken to be unlikely. */
#if __GNUC__ >= 9
#define USUALLY(condition) __builtin_expect_with_probability(!!(condition), 1, 0.999)
#else
#define USUALLY(condition) __builtin_expect(!!(condition), 1)
#endif
#define RARELY(condition) (!USUALLY(!(condition)))

#endif
