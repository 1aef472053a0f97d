/* Runs a step of steps.c for each line of its input, and prints the step's code and value. */
#include "steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct step *find_step(const char *name)
{
    for (size_t i = 0; i < step_count; i++) {
        if (name && strcmp(steps[i].name, name) == 0)
            return &steps[i];
    }
    fprintf(stderr, "attribute_script: no step is named '%s'\n", name ? name : "");
    exit(2);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a crash shows its line */
    steps_begin();
    char line[256];
    while (fgets(line, sizeof line, stdin)) {
        char *rest = NULL;
        const struct step *step = find_step(strtok_r(line, " \n", &rest));
        int numbers[STEP_NUMBERS] = {0};
        for (size_t i = 0; i < STEP_NUMBERS; i++)
            numbers[i] = (int)strtol(rest, &rest, 10);
        long value = 0;
        CUresult result = step->run(numbers, &value);
        printf("%d %ld\n", (int)result, value);
    }
    return 0;
}
