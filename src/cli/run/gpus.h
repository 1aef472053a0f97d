/* Which GPUs a run starts on. */
#ifndef TRANCHE_CLI_RUN_GPUS_H
#define TRANCHE_CLI_RUN_GPUS_H

#include "base/limits.h"
#include "driver/nvml.h"

#define VARIABLE_VISIBLE "CUDA_VISIBLE_DEVICES"

struct gpu_choice {
    struct card_list machine;
    size_t count; /* 0 with no driver, or when the card that CUDA will put first cannot be told */
    const struct card *cards[NVML_MOST_CARDS];
};

/* The cards of --gpu, or the first visible one when `list` is NULL. With `only_visible`, the list
 * cannot name a card that CUDA_VISIBLE_DEVICES hides. */
bool gpus_choose(struct gpu_choice *choice, const char *list, bool only_visible,
                 struct error *error);

/* Refuses a quota that a chosen card cannot hold. `source` is the flag or variable it came from. */
bool gpus_check_quota(const struct gpu_choice *choice, const struct limits *limits,
                      const char *source, struct error *error);

/* Makes the chosen cards the only visible ones. */
bool gpus_export(const struct gpu_choice *choice, struct error *error);

#endif
