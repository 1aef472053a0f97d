/* A CUDA program that a test drives. Each line on stdin is a command and its operands, and each
 * command is answered by one line of numbers. A driver error that no answer carries ends it. */
#ifndef TRANCHE_TESTS_PUPPET_H
#define TRANCHE_TESTS_PUPPET_H

#include "client.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    BLOCKS_ON_AN_SM = 16
};

typedef struct {
    const char *name;
    void (*run)(void);
} Command;

/* Each ends with an entry that has no name. */
extern const Command context_commands[];
extern const Command memory_commands[];
extern const Command work_commands[];
extern const Command wait_commands[];
extern const Command crowd_commands[];
extern const Command collective_commands[];
extern const Command capture_commands[];
extern const Command host_commands[];
extern const Command hook_commands[];
extern const Command holdup_commands[];
extern const Command system_call_commands[];

/* The entry of that name, or NULL. */
const Command *find_in(const Command *table, const char *name);

/* The current context, and a non-blocking stream in it. */
extern Client client;
extern CUstream main_stream;

/* The running command's next operand. */
const char *next_word(void);
int64_t next_number(void);

/* Adds a number to the running command's answer. */
void answer(int64_t number);

_Noreturn void give_up(const char *why);

static inline void require(bool holds, const char *otherwise)
{
    if (!holds)
        give_up(otherwise);
}

/* A driver function that `cu` lacks. */
void *driver_symbol(const char *name);

/* Kernels of one block. */
void queue_work(CUstream stream, int64_t count, uint32_t iterations);

CUstream new_stream(void);
CUarray new_array(size_t width_bytes, size_t height);

/* A zeroed 32-bit word on the card, and its value once the context is idle. */
CUdeviceptr new_word(void);
uint32_t read_word(CUdeviceptr word);

/* The thread starts with the client's context current. */
pthread_t start_thread(void (*run)(void));

#endif
