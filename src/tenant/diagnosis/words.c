#include "tenant/diagnosis/words.h"

#include <stdio.h>

struct short_text words_number(uint64_t number)
{
    struct short_text out = {""};
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%llu", (unsigned long long)number);
    char *end = out.text;
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return out;
}

struct short_text words_sides(const uint32_t sides[SHAPE_AXES])
{
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%u x %u x %u", sides[0], sides[1], sides[2]);
    return out;
}
