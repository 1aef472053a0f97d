#include "puppet.h"

#include "base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ANSWERS = 16,
    UNTOUCHED_ERRNO = ENOTTY + 1000
};

static char *operands;
static int64_t answers[MOST_ANSWERS];
static size_t answer_count;
static bool errno_was_kept;

void give_up(const char *why)
{
    fprintf(stderr, "puppet: %s\n", why);
    exit(1);
}

const char *next_word(void)
{
    const char *word = strtok_r(NULL, " \n", &operands);
    require(word != NULL, "an operand is missing");
    return word;
}

int64_t next_number(void)
{
    char *end = NULL;
    int64_t number = strtoll(next_word(), &end, 10);
    require(*end == '\0', "an operand is not a number");
    return number;
}

void answer(int64_t number)
{
    require(answer_count < MOST_ANSWERS, "the answer is too long");
    answers[answer_count++] = number;
}

/* -> whether the last command left errno alone */
static void errno_kept(void)
{
    answer(errno_was_kept);
}

const Command *find_in(const Command *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}

static const Command *find_command(const char *name)
{
    static const Command own_commands[] = {{"errno_kept", errno_kept}, {0}};
    static const Command *const tables[] = {
        own_commands,  context_commands, memory_commands,     work_commands,
        wait_commands, crowd_commands,   collective_commands, capture_commands,
        host_commands, hook_commands,    holdup_commands,     system_call_commands};
    const Command *command = NULL;
    for (size_t i = 0; name && !command && i < COUNT_OF(tables); i++)
        command = find_in(tables[i], name);
    return command;
}

int main(void)
{
    /* Unbuffered, so that a child can take over the input. */
    setvbuf(stdin, NULL, _IONBF, 0);
    for (char line[256]; fgets(line, sizeof line, stdin);) {
        const Command *command = find_command(strtok_r(line, " \n", &operands));
        require(command != NULL, "no such command");
        answer_count = 0;
        errno = UNTOUCHED_ERRNO;
        command->run();
        errno_was_kept = errno == UNTOUCHED_ERRNO;
        for (size_t i = 0; i < answer_count; i++)
            printf("%" PRId64 " ", answers[i]);
        puts("");
        fflush(stdout);
    }
    return 0;
}
