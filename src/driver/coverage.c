#include "driver/coverage.h"

#include "driver/driver.h"
#include "driver/hooks_exempt.h"

#include <string.h>

#define WORDS_OF_KIND(kind, words, types) words " "
#define NAMES_OF_EXEMPTION(reason, names) names " ",

static const char kind_words[] = KINDS(WORDS_OF_KIND);
static const char *const exempt_names[] = {EXEMPTIONS(NAMES_OF_EXEMPTION) NULL};

static bool is_lower(char letter)
{
    return letter >= 'a' && letter <= 'z';
}

/* Whether a list, with a space after each item, has the first `length` bytes of `text`. */
static bool lists(const char *list, const char *text, size_t length)
{
    for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
        if ((size_t)(end - list) == length && memcmp(list, text, length) == 0)
            return true;
    }
    return false;
}

/* A word starts at anything but a small letter: cuMemsetD8_ptds has Memset, D, 8 and _ptds. */
static bool has_word_of(const char *list, const char *symbol)
{
    for (size_t length = 0; *symbol; symbol += length) {
        for (length = 1; is_lower(symbol[length]);)
            length++;
        if (lists(list, symbol, length))
            return true;
    }
    return false;
}

/* Without the suffixes of its ABI and its stream. */
static size_t base_length(const char *symbol)
{
    return strcspn(symbol, "_");
}

static bool has_hooked_variant(const char *symbol)
{
    size_t length = base_length(symbol);
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        if (hook_has_base(&hook_infos[i], symbol, length))
            return true;
    }
    return false;
}

bool coverage_is_needed(const char *symbol)
{
    if (strncmp(symbol, "cu", 2) != 0 || is_lower(symbol[2]))
        return false;
    return (has_word_of(kind_words, symbol) && !has_word_of(QUESTION_WORDS " ", symbol)) ||
           has_hooked_variant(symbol);
}

bool coverage_is_exempt(const char *symbol)
{
    size_t length = has_hooked_variant(symbol) ? strlen(symbol) : base_length(symbol);
    for (const char *const *names = exempt_names; *names; names++) {
        if (lists(*names, symbol, length))
            return true;
    }
    return false;
}

bool coverage_gap(const char *symbol)
{
    return coverage_is_needed(symbol) && hook_of_symbol(symbol) == HOOK_COUNT &&
           !coverage_is_exempt(symbol);
}
