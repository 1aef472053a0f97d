#include "modes.h"

#include "base/units.h"
#include "probe.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: scale start                      make a context, say when, and keep it\n"
    "       scale visit PROCESSES PERIOD_MS  allocate, and launch a short kernel in each period\n"
    "       scale launches KERNELS           for each line on stdin, time blocks of launches,\n"
    "                                        intercepted and direct\n"
    "       scale churn [leak]               for each line on stdin, make and destroy objects;\n"
    "                                        for \"release\", destroy the context\n"
    "Each ends when stdin does.\n";

void require(bool worked, const char *what)
{
    if (worked)
        return;
    fprintf(stderr, "scale: cannot %s\n", what);
    exit(1);
}

const char *await_order(void)
{
    static char line[16];
    return fgets(line, sizeof line, stdin);
}

const char *json_intercepted(void)
{
    return (void *)cu.cuLaunchKernel == drivers_own("cuLaunchKernel") ? "false" : "true";
}

int64_t cpu_time_ns(clockid_t whose)
{
    struct timespec time;
    clock_gettime(whose, &time);
    return (time.tv_sec * SECOND_NS) + time.tv_nsec;
}

static unsigned count_of(const char *what, const char *text, unsigned long most)
{
    char *end = NULL;
    unsigned long count = strtoul(text, &end, 10);
    if (*end == '\0' && count > 0 && count <= most)
        return (unsigned)count;
    fprintf(stderr, "scale: %s must be a whole number from 1 to %lu\n", what, most);
    exit(2);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(mode, "start") == 0) {
        mode_start();
    } else if (argc == 4 && strcmp(mode, "visit") == 0) {
        mode_visit(count_of("PROCESSES", argv[2], 64), count_of("PERIOD_MS", argv[3], 3600000));
    } else if (argc == 3 && strcmp(mode, "launches") == 0) {
        mode_launches(count_of("KERNELS", argv[2], 10000000));
    } else if (strcmp(mode, "churn") == 0 &&
               (argc == 2 || (argc == 3 && strcmp(argv[2], "leak") == 0))) {
        mode_churn(argc == 3);
    } else {
        fputs(usage, stderr);
        return 2;
    }
    return 0;
}
