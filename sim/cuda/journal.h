/* The driver's log of errors. It has every failed call's result, and few of the complaints. */
#ifndef TRANCHE_SIM_CUDA_JOURNAL_H
#define TRANCHE_SIM_CUDA_JOURNAL_H

#include "cuda/call.h"

void journal_add(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The latest lines that fit. */
CUresult journal_dump(char *text, size_t *bytes);

#endif
