#include "report/uuid.h"

#include "driver/nvml_uuid.h"

struct short_text uuid_format(const struct gpu_uuid *uuid)
{
    return nvml_uuid_format(uuid->bytes, false);
}

bool uuid_parse(const char *text, struct gpu_uuid *uuid)
{
    bool is_instance = false;
    *uuid = (struct gpu_uuid){0};
    return nvml_uuid_parse(text, uuid->bytes, &is_instance) && !is_instance;
}

struct gpu_uuid uuid_of_card(const struct card *card)
{
    struct gpu_uuid uuid;
    return uuid_parse(card->uuid, &uuid) ? uuid : (struct gpu_uuid){0};
}
