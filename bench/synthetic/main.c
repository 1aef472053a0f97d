#include "modes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: load SHAPE ITERATIONS_PER_US [SECONDS]\n"
    "           repeat a step and print when each ended; without SECONDS, warm up,\n"
    "           report ready and read the seconds from stdin; after \"SECONDS more\",\n"
    "           stay idle and read another line\n"
    "       load calibrate        print the card and its iterations per microsecond\n"
    "       load launches PAIRS   time blocks of empty launches, intercepted and direct\n"
    "       load startup          time the first allocation and read resident memory\n"
    "       load list             print the shapes\n";

double positive_number(const char *what, const char *text, double most)
{
    char *end = NULL;
    double value = strtod(text, &end);
    if (*end == '\0' && value > 0 && value <= most)
        return value;
    fprintf(stderr, "load: %s must be a number above 0 and at most %g\n", what, most);
    exit(2);
}

static const Shape *find_shape(const char *name)
{
    for (size_t i = 0; i < shape_count; i++) {
        if (strcmp(shapes[i].name, name) == 0)
            return &shapes[i];
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    const Shape *shape = find_shape(mode);
    if (shape && (argc == 3 || argc == 4)) {
        double iterations_per_us = positive_number("ITERATIONS_PER_US", argv[2], 40000);
        double duration_s = argc == 4 ? positive_number("SECONDS", argv[3], 3600) : 0;
        mode_shape(shape, iterations_per_us, duration_s);
    } else if (argc == 2 && strcmp(mode, "calibrate") == 0) {
        mode_calibrate();
    } else if (argc == 3 && strcmp(mode, "launches") == 0) {
        mode_launches((unsigned)positive_number("PAIRS", argv[2], 10000));
    } else if (argc == 2 && strcmp(mode, "startup") == 0) {
        mode_startup();
    } else if (argc == 2 && strcmp(mode, "list") == 0) {
        for (size_t i = 0; i < shape_count; i++)
            puts(shapes[i].name);
    } else {
        fputs(usage, stderr);
        return 2;
    }
    return fflush(stdout) == 0 ? 0 : 1;
}
