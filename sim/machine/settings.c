#include "machine/settings.h"

#include "base/log.h"
#include "base/map.h"
#include "base/units.h"
#include "machine/mig.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct card_model MODELS[] = {
    {"h100", "Simulated H100 80GB", 132, 9, 0, 81079 * MIB, 81559 * MIB, 518 * MIB, 70, 700, 1980,
     2619, 5, true},
    {"p4", "Simulated Tesla P4", 20, 6, 1, 7600 * MIB, 7680 * MIB, 106 * MIB, 7, 75, 1531, 3003, 3,
     false},
    {"large", "Simulated 188-SM card", 188, 12, 0, 97250 * MIB, 97887 * MIB, 552 * MIB, 30, 600,
     2430, 12481, 5, false},
};

struct settings settings = {
    .model = MODELS, .gpu_count = 1, .card_count = 1, .driver_version = USUAL_DRIVER};

static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static bool parse_number(const char *text, long low, long high, long *number)
{
    char *end = NULL;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || end == text || *end || value < low || value > high)
        return false;
    *number = value;
    return true;
}

static bool load_number(const char *name, int low, int high, int *number, struct error *error)
{
    const char *text = variable(name);
    long value = *number;
    if (text && !parse_number(text, low, high, &value))
        return fail(error, "%s is '%s'; give a whole number from %d to %d", name, text, low, high);
    *number = (int)value;
    return true;
}

static bool load_model(struct error *error)
{
    const char *text = variable("TRANCHE_SIM_CARD");
    for (size_t i = 0; i < COUNT_OF(MODELS); i++) {
        if (!text || strcmp(text, MODELS[i].key) == 0) {
            settings.model = &MODELS[i];
            return true;
        }
    }
    return fail(error, "TRANCHE_SIM_CARD is '%s'; give h100, p4 or large", text);
}

/* `words` ends with NULL, and its first is the default. */
static bool load_word(const char *name, const char *const *words, const char *advice, int *index,
                      struct error *error)
{
    const char *text = variable(name);
    for (int i = 0; words[i]; i++) {
        if (!text || strcmp(text, words[i]) == 0) {
            *index = i;
            return true;
        }
    }
    return fail(error, "%s is '%s'; give %s", name, text, advice);
}

static bool load_words(struct error *error)
{
    static const char *const lists[] = {"own", "foreign", "empty", "unsupported", NULL};
    static const char *const faults[] = {"works", "no-daemon", "no-server", "no-join", NULL};
    int list = 0;
    int fault = 0;
    bool good = load_word("TRANCHE_SIM_NVML_PIDS", lists, "own, foreign, empty or unsupported",
                          &list, error) &&
                load_word("TRANCHE_SIM_MPS", faults, "works, no-daemon, no-server or no-join",
                          &fault, error);
    settings.nvml_pids = (enum nvml_pids)list;
    settings.mps_fault = (enum mps_fault)fault;
    return good;
}

static bool load_failure(struct error *error)
{
    const char *text = variable("TRANCHE_SIM_FAIL");
    if (!text)
        return true;
    const char *colon = strchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    const char *call = colon ? colon + 1 : text;
    settings.hangs = colon && strcmp(call, "hang") == 0;
    if (colon == text || length >= sizeof settings.fail_function ||
        !parse_number(settings.hangs ? "1" : call, 1, LONG_MAX, &settings.fail_call))
        return fail(error, "TRANCHE_SIM_FAIL is '%s'; give N or FUNCTION:N, with N from 1", text);
    memcpy(settings.fail_function, text, length);
    return true;
}

bool settings_load(struct error *error)
{
    return load_model(error) && load_words(error) && load_failure(error) &&
           load_number("TRANCHE_SIM_GPUS", 0, MAX_CARDS, &settings.gpu_count, error) &&
           mig_load(variable("TRANCHE_SIM_MIG"), error) &&
           load_number("TRANCHE_SIM_DRIVER", 10000, NEWEST_DRIVER, &settings.driver_version, error);
}

CUuuid card_uuid(int card)
{
    uint64_t first = hash_u64(((uint64_t)settings.model->sms * MAX_CARDS) + (uint64_t)card);
    uint64_t halves[2] = {first, hash_u64(first)};
    CUuuid uuid;
    memcpy(uuid.bytes, halves, sizeof uuid.bytes);
    return uuid;
}

void card_uuid_text(int card, char text[UUID_TEXT_BYTES])
{
    static const char digits[] = "0123456789abcdef";
    CUuuid uuid = card_uuid(card);
    char *at = stpcpy(text, mig_instance(card) ? "MIG" : "GPU");
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        *at++ = digits[(unsigned char)uuid.bytes[i] / 16];
        *at++ = digits[(unsigned char)uuid.bytes[i] % 16];
    }
    *at = '\0';
}

void complain(const char *format, ...)
{
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line.text, sizeof line.text, format, arguments);
    va_end(arguments);
    log_line(LOG_ERROR, "simulated GPU: %s", line.text);
}
