#include "cluster/plugin/deed.h"

#include "cluster/files.h"
#include "config/share.h"
#include "ledger/file.h"
#include "report/json.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEEDS "deeds"
#define LAYOUT "{s:s, s:o, s:I, s:i, s:i, s:s}"

static void path_of(const struct deed *deed, const struct stage *stage, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/" DEEDS "/%s.json", stage->directory, deed->name);
}

static char *format(const struct deed *deed)
{
    json_t *units = json_array();
    for (uint32_t unit = 0; unit < UNITS_MOST_A_CARD; unit++) {
        if (units_have(&deed->units, unit))
            json_array_append_new(units, json_integer(unit));
    }
    bool whole = json_array_size(units) == deed->units.count;
    json_t *object = json_pack(LAYOUT, "card", deed->units.card.text, "units", units,
                               "memory_bytes", (json_int_t)deed->limits.memory_bytes,
                               "guarantee_ppm", (int)deed->limits.guarantee_ppm, "compute_ppm",
                               (int)deed->limits.compute_ppm, "pod", deed->pod);
    char *text = whole ? text_of_json(object, JSON_COMPACT) : NULL;
    json_decref(object);
    return text;
}

static bool write_share(const struct deed *deed, const struct stage *stage, struct error *error)
{
    struct share share = {
        .state_dir = CONTAINER_STATE_DIR, .gpu = deed->units.card, .limits = deed->limits};
    struct share_text file;
    memcpy(share.name, deed->name, sizeof share.name);
    return share_format(&share, &file, error) &&
           mounts_stage_share(stage, deed->name, file.text, error);
}

static bool make_folder(const struct stage *stage, char path[PATH_MAX], struct error *error)
{
    (void)snprintf(path, PATH_MAX, "%s/" DEEDS, stage->directory);
    return files_make_directory(path, 0755, error);
}

/* The deed comes first and goes last, so that no share file is ever forgotten. */
bool deed_write(const struct deed *deed, const struct stage *stage, struct error *error)
{
    char path[PATH_MAX];
    if (!make_folder(stage, path, error))
        return false;
    path_of(deed, stage, path);
    char *text = format(deed);
    bool written =
        text ? files_replace(path, text, strlen(text), 0644, error) : fail(error, "out of memory");
    free(text);
    return written && write_share(deed, stage, error);
}

bool deed_remove(const struct deed *deed, const struct stage *stage, struct error *error)
{
    char path[PATH_MAX];
    path_of(deed, stage, path);
    return mounts_remove_share(stage, deed->name, error) &&
           (unlink(path) == 0 || errno == ENOENT || fail(error, "cannot remove %s: %m", path));
}

static bool parse(struct deed *deed, json_t *object)
{
    const char *card;
    const char *pod;
    json_t *units;
    json_int_t memory_bytes;
    int guarantee_ppm;
    int compute_ppm;
    if (json_unpack(object, LAYOUT, "card", &card, "units", &units, "memory_bytes", &memory_bytes,
                    "guarantee_ppm", &guarantee_ppm, "compute_ppm", &compute_ppm, "pod", &pod) != 0)
        return false;
    *deed = (struct deed){.limits = {.memory_bytes = (uint64_t)memory_bytes,
                                     .guarantee_ppm = (uint32_t)guarantee_ppm,
                                     .compute_ppm = (uint32_t)compute_ppm}};
    (void)snprintf(deed->units.card.text, sizeof deed->units.card.text, "%s", card);
    (void)snprintf(deed->pod, sizeof deed->pod, "%s", pod);
    for (size_t i = 0; i < json_array_size(units); i++) {
        json_int_t unit = json_integer_value(json_array_get(units, i));
        if (unit < 0 || unit >= UNITS_MOST_A_CARD)
            return false;
        units_add(&deed->units, (uint32_t)unit);
    }
    units_tenant_name(&deed->units, deed->name);
    return deed->units.count && memory_bytes > 0 && deed->limits.guarantee_ppm <= WHOLE_PPM &&
           (!compute_ppm || compute_ppm == guarantee_ppm);
}

/* A FIFO in a deed's place must not hold the plugin up. */
static json_t *load(const char *path)
{
    int fd = file_open(path, O_RDONLY);
    if (fd < 0)
        return NULL;
    json_t *object = json_loadfd(fd, 0, NULL);
    close(fd);
    return object;
}

bool deeds_read(const struct stage *stage, void (*visit)(const struct deed *deed, void *data),
                void *data, struct error *error)
{
    char folder[PATH_MAX];
    if (!make_folder(stage, folder, error))
        return false;
    DIR *listing = opendir(folder);
    if (!listing)
        return fail(error, "cannot read %s: %m", folder);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char path[PATH_MAX + NAME_MAX + 1];
        char proper_path[PATH_MAX] = "";
        struct deed deed;
        (void)snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        json_t *object = load(path);
        if (object && parse(&deed, object))
            path_of(&deed, stage, proper_path);
        json_decref(object);
        if (strcmp(path, proper_path) == 0)
            visit(&deed, data);
        else
            (void)remove(path);
    }
    closedir(listing);
    return true;
}
