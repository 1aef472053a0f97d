/* A preloaded library that fails chosen calls of one binary, and of no other code in its process.
 *
 *   FAULT_TARGET  the binary's file name: libtranche.so or tranche
 *   FAULT_LOG     gets a line for each call that is failed, or for every call without FAULT_AT
 *   FAULT_AT      fails the first call whose name starts with this
 *   FAULT_SKIP    lets this many of those pass first
 *   FAULT_LASTS   also fails this many later calls of that function, from anywhere in the binary
 *
 * A call's name is FUNCTION@OFFSET,OFFSET,... with the binary's frames, innermost first. In the
 * log, tabs part it from the errno and from the file that the call is about. */
#ifndef TRANCHE_TESTS_FAULTS_JUDGE_H
#define TRANCHE_TESTS_FAULTS_JUDGE_H

#include <stdbool.h>
#include <stdint.h>

struct target {
    uintptr_t base, end;
};

void judge_start(struct target found);

/* Leaves errno alone. The path may be NULL. */
bool judge_fails(const char *function, int error, const char *path);

#endif
