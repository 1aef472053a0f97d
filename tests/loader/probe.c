#include "steps.h"

#include <stddef.h>

int main(int count, char **words)
{
    struct walk walk = {NULL, NULL, run_step};
    for (int i = 1; i < count; i++)
        walk.run(&walk, words[i]);
    return 0;
}
