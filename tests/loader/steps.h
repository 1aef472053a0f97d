/* A small language of loader calls, one step to a word. steps.c is built into programs and plugins
 * alike, because the loader's answer depends on who asks. Each step prints one line.
 *
 *   open:FILE[:FLAGS]   dlopen, with FLAGS from "now", "global" and "deep"; an empty FILE is NULL
 *   mopen:FILE          dlmopen into a new namespace
 *   close               dlclose of the last handle
 *   sym:SCOPE:NAME      dlsym, where SCOPE is "last", "default" or "next"
 *   vsym:SCOPE:NAME:V   dlvsym
 *   found:NAME          dlsym on the last handle, through the function that the last lookup found
 *   proc:FORM:NAME:V:F  cuGetProcAddress, in form 1 or 2, from the last handle
 *   total:ROUTE         the first card's memory, by "linked", "dlsym" or "proc" functions
 *   nvml:ROUTE          the same from NVML, by "linked" or "dlsym" functions
 *   stored              a function pointer that a relocation or a constructor filled
 *   call                calls what the last lookup found, with one argument of 0
 *   owner               who defines the variable `owner` that this object sees
 *   pages:FILE          the protection of each page that is mapped from FILE
 *   enter               makes the last handle's copy of steps.c run the later steps */
#ifndef TRANCHE_TESTS_LOADER_STEPS_H
#define TRANCHE_TESTS_LOADER_STEPS_H

#define VISIBLE __attribute__((visibility("default")))

struct walk {
    void *handle;
    void *found;
    void (*run)(struct walk *walk, char *step);
};

VISIBLE void run_step(struct walk *walk, char *step);

#endif
