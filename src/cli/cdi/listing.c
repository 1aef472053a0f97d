#include "cli/cdi/listing.h"

#include "base/log.h"
#include "config/options.h"
#include "config/share.h"
#include "config/text.h"
#include "report/label.h"
#include "report/table.h"

#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMN_SHARE,
    COLUMN_FIRST_LIMIT,
    COLUMN_DEVICE = COLUMN_FIRST_LIMIT + LIMIT_OPTION_COUNT,
    COLUMN_GPUS,
    COLUMN_COUNT
};

static void add_row(struct table *table, const struct spec_device *device, bool in_spec)
{
    struct share share;
    struct error cause;
    struct label name = label_of(device->name, LABEL_SOURCE_BYTES);
    fail(&cause, "its file %s is missing", quote(device->share_path).text);
    bool known = share_read(&share, device->share_path, KEYFILE_ANYONE, &cause) && share.name[0];
    if (!known)
        log_line(LOG_WARN, "warning: define share '%s' again: %s", name.text, cause.text);

    char qualified[sizeof SPEC_KIND + sizeof name];
    char *gpus = strdup(device->gpus);
    (void)snprintf(qualified, sizeof qualified, SPEC_KIND "=%s", name.text);
    struct short_text limits[LIMIT_OPTION_COUNT];
    const char *cells[COLUMN_COUNT] = {[COLUMN_SHARE] = name.text,
                                       [COLUMN_DEVICE] = in_spec ? qualified : "",
                                       [COLUMN_GPUS] = gpus ? gpus : "?"};
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        limits[i] = limit_format(&limit_options[i], &share.limits);
        cells[COLUMN_FIRST_LIMIT + i] = known ? limits[i].text : "?";
    }
    /* A list of UUIDs can be longer than a label. */
    for (char *at = gpus; at && *at; at++) {
        if (*at < ' ' || *at > '~')
            *at = '?';
    }
    table_add(table, cells);
    free(gpus);
}

static void add_staged(struct table *table, const struct spec *spec, const struct stage *stage)
{
    struct mount mounts[MOUNT_COUNT];
    struct dirent **entries = NULL;
    mounts_list(stage, "", mounts);
    int count = scandir(dirname(mounts[MOUNT_SHARE].host_path), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        char *name = entries[i]->d_name;
        struct span stem = span_of(name);
        bool is_share = span_take_suffix(&stem, SHARE_FILE_SUFFIX);
        name[stem.length] = '\0';
        mounts_list(stage, name, mounts);
        if (is_share && spec_find(spec, name) == spec_count(spec))
            add_row(table, &(struct spec_device){name, mounts[MOUNT_SHARE].host_path, ""}, false);
        free(entries[i]);
    }
    free((void *)entries);
}

bool cdi_list(const struct spec *spec, const struct stage *stage, struct error *error)
{
    static const char *const heading[COLUMN_COUNT] = {"SHARE",    "MEMORY", "COMPUTE", "GUARANTEE",
                                                      "PRIORITY", "SMS",    "DEVICE",  "GPUS"};
    struct table table = {.columns = COLUMN_COUNT, .key_columns = 1};
    table_add(&table, heading);
    for (size_t i = 0; i < spec_count(spec); i++) {
        struct spec_device device = spec_device_at(spec, i);
        add_row(&table, &device, true);
    }
    add_staged(&table, spec, stage);
    return table_finish(&table, stdout) || fail(error, "out of memory");
}
