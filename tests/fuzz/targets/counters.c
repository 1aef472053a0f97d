/* A counter list: what is accepted makes a valid page. */
#include "report/metrics/counters.h"
#include "base/hash.h"
#include "fuzz.h"
#include "report/metrics/catalogue.h"
#include "report/metrics/exposition.h"

#include <strings.h>

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

struct field_name __real_catalogue_nearest(const char *name);
struct field_name __wrap_catalogue_nearest(const char *name);

/* Guessing what each misspelt name meant would take nearly all of the time. */
struct field_name __wrap_catalogue_nearest(const char *name)
{
    return hash_text(0, name, SIZE_MAX) % 64 ? (struct field_name){""}
                                             : __real_catalogue_nearest(name);
}

static void on_warning(const char *text)
{
    fuzz_expect_printable(text);
}

static void expect_family(const struct counter *counter)
{
    struct exposition page = {0};
    exposition_add_family(&page, counter->name, counter->type, counter->help);
    char *text = fuzz_text(page.text, page.length);
    const char *second = strchr(text, '\n') + 1;
    EXPECT(strlen(text) == page.length && strncmp(second, "# TYPE ", 7) == 0);
    EXPECT(strchr(second, '\n') == text + page.length - 1);
    fuzz_expect_printable(text);
    free(text);
    free(page.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const char *path = fuzz_file(data, bytes)->path;
    struct counter_list list = {0};
    struct error error = {""};
    bool accepted = counters_read(&list, path, on_warning, &error);
    fuzz_expect_printable(error.text);
    EXPECT(!fuzz_verdict(accepted, &error, path) || list.count > 0);
    for (size_t i = 0; accepted && i < list.count; i++) {
        const struct counter *counter = &list.counters[i];
        EXPECT(counter->name[0] && !counter->name[strspn(counter->name, NAME_CHARACTERS)]);
        EXPECT(counter->field == field_find(counter->name));
        for (size_t j = 0; j < i; j++)
            EXPECT(strcasecmp(counter->name, list.counters[j].name) != 0);
        if (counter->type)
            expect_family(counter);
    }
    counters_free(&list);
    return 0;
}
