#include "base/format.h"

#include "base/units.h"

#include <stdio.h>

/* Writes scaled / 10^digits without trailing zeros, then the unit. */
static struct short_text format_decimal(uint64_t scaled, int digits, const char *unit)
{
    struct short_text out;
    while (digits > 0 && scaled % 10 == 0) {
        scaled /= 10;
        digits--;
    }
    unsigned long long one = 1;
    for (int i = 0; i < digits; i++)
        one *= 10;
    if (digits == 0)
        (void)snprintf(out.text, sizeof out.text, "%llu%s", scaled / one, unit);
    else
        (void)snprintf(out.text, sizeof out.text, "%llu.%0*llu%s", scaled / one, digits,
                       scaled % one, unit);
    return out;
}

struct short_text format_bytes(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    size_t unit = 0;
    double value = (double)bytes;
    while (value >= 1024 && unit + 1 < COUNT_OF(units)) {
        value /= 1024;
        unit++;
    }
    return format_decimal((uint64_t)((value * 100) + 0.5), 2, units[unit]);
}

struct short_text format_percent(uint32_t ppm)
{
    return format_decimal(ppm, 4, "%");
}
