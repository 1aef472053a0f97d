#include "cases.h"

#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: attributes stall WAY SIZES    time set, launch and sync beside a pageable copy\n"
    "       attributes overlap WAY SIZES  compare threads that copy and launch, with sets and "
    "without\n"
    "       attributes cache WAY SIZES    time a kernel that lives on the first-level cache\n"
    "WAY is function or kernel, and SIZES is none, same, small or large.\n";

static const struct {
    const char *name;
    void (*run)(const Client *client, const Habit *habit);
} modes[] = {{"stall", case_stall}, {"overlap", case_overlap}, {"cache", case_cache}};

/* `large` passes the 48 KiB that a function has at first. */
static const struct {
    const char *name;
    int bytes[2];
} patterns[] = {{"none", {0, 0}},
                {"same", {32 << 10, 32 << 10}},
                {"small", {16 << 10, 32 << 10}},
                {"large", {200 << 10, 1 << 10}}};

int main(int argc, char **argv)
{
    for (size_t mode = 0; argc == 4 && mode < sizeof modes / sizeof modes[0]; mode++) {
        for (size_t i = 0; i < sizeof patterns / sizeof patterns[0]; i++) {
            Habit habit = {strcmp(argv[2], "kernel") == 0,
                           {patterns[i].bytes[0], patterns[i].bytes[1]}};
            if (strcmp(argv[1], modes[mode].name) != 0 || strcmp(argv[3], patterns[i].name) != 0 ||
                (!habit.by_kernel && strcmp(argv[2], "function") != 0))
                continue;
            Client client = client_open(0);
            modes[mode].run(&client, &habit);
            return fflush(stdout) == 0 ? 0 : 1;
        }
    }
    fputs(usage, stderr);
    return 2;
}
