/* Which cards and MIG instances the items of --gpu and CUDA_VISIBLE_DEVICES mean. */
#ifndef TRANCHE_CLI_ADMISSION_NAMING_H
#define TRANCHE_CLI_ADMISSION_NAMING_H

#include "config/text.h"
#include "driver/nvml.h"
#include "driver/variables.h"

/* Takes the next comma-separated item; *rest is NULL after the last. */
struct span naming_next_item(const char **rest);

/* Returns how many an item of --gpu could mean, and sets *card to one of them. */
size_t naming_look_up(const struct card_list *machine, struct span item, const struct card **card);

bool cards_contain(const struct card *const *cards, size_t count, const struct card *card);

/* Fills `visible` with the GPUs that the variable is certain to allow, and returns how many. A card
 * in MIG mode stands for its instances. */
size_t gpus_list_visible(const struct card_list *machine, const struct card **visible);

/* Whether the variable starts with an index, or is unset, and CUDA may count otherwise than NVML.
 */
bool naming_order_is_unknown(const struct card_list *machine);

/* False, with the cause, when the GPU that CUDA will put first cannot be told. */
bool naming_check_first(const struct card_list *machine, struct error *doubt);

bool cards_have_mig(const struct card_list *machine);

#endif
