#include "cli/run/container.h"

#include "report/uuid.h"

static struct card_limits limits_of(const struct hami *hami, const struct card *card)
{
    int index = hami_listed_index(hami, card->uuid);
    return hami_card_limits(hami, index >= 0 ? index : (int)card->index);
}

static bool check_limit(const struct request *request, size_t limit, const struct gpu_choice *gpus,
                        struct error *error)
{
    const struct limit_option *option = &limit_options[limit];
    struct limits most = {0};
    for (size_t i = 0; i < gpus->count; i++) {
        uint64_t card_bytes = gpus->cards[i]->usable_bytes;
        most = limits_on_card((struct limits){0}, limits_of(&request->site.hami, gpus->cards[i]),
                              card_bytes);
        if (!limit_is_set(option, &most) ||
            option->amount(&request->flags, card_bytes) <= option->amount(&most, card_bytes))
            return true;
    }
    return gpus->count == 0 ||
           fail(error,
                "%s: %s is more than the container's %s on GPU %s; a run may only tighten it",
                option->flag, limit_format(option, &request->flags).text,
                limit_format(option, &most).text, card_label(gpus->cards[gpus->count - 1]).text);
}

bool container_check_tighter(const struct request *request, const struct gpu_choice *gpus,
                             struct error *error)
{
    return check_limit(request, LIMIT_MEMORY, gpus, error) &&
           check_limit(request, LIMIT_COMPUTE, gpus, error);
}

void container_limit_gpus(struct tenancy *tenancy, const struct request *request,
                          const struct gpu_choice *gpus)
{
    for (size_t i = 0; hami_limits_cards(&request->site.hami) && i < gpus->count; i++) {
        struct card_limits limits = limits_of(&request->site.hami, gpus->cards[i]);
        struct gpu_uuid uuid;
        if (!uuid_parse(gpus->cards[i]->uuid, &uuid))
            continue;
        for (size_t level = tenancy->outer_count + 1; level-- > 0;) {
            struct ledger *ledger = level ? &tenancy->outer[level - 1] : &tenancy->own;
            int gpu = ledger_add_gpu(ledger, &uuid, 0, false);
            if (gpu >= 0)
                limits = ledger_limit_gpu(ledger, gpu, limits);
        }
    }
}
