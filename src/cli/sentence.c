#include "cli/sentence.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sentence_add(struct error *line, const char *format, ...)
{
    size_t used = strlen(line->text);
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line->text + used, sizeof line->text - used, format, args);
    va_end(args);
}

void listing_add(struct listing *listing, const char *format, ...)
{
    struct error item;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(item.text, sizeof item.text, format, args);
    va_end(args);

    listing->used_bytes += strlen(", ") + strlen(item.text);
    if (listing->used_bytes > listing->most_bytes)
        listing->left_out++;
    else
        sentence_add(listing->line, "%s%s", listing->count ? ", " : "", item.text);
    listing->count++;
}

void listing_end(const struct listing *listing)
{
    if (listing->left_out)
        sentence_add(listing->line, "%s%zu more in 'tranche status'",
                     listing->count > listing->left_out ? ", " : "", listing->left_out);
}
