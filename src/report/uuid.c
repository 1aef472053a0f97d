#include "report/uuid.h"

#include "driver/nvml_uuid.h"

#include <string.h>

static const char pattern[] = UUID_PREFIX "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
static const char hex_digits[] = "0123456789abcdef";

static unsigned shift_of(size_t digit)
{
    return digit % 2 ? 0 : 4;
}

struct short_text uuid_format(const struct gpu_uuid *uuid)
{
    struct short_text out;
    memcpy(out.text, pattern, sizeof pattern);
    size_t digit = 0;
    for (char *at = out.text; *at; at++) {
        if (*at != 'x')
            continue;
        *at = hex_digits[(uuid->bytes[digit / 2] >> shift_of(digit)) & 0xf];
        digit++;
    }
    return out;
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
