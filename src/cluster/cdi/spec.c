#include "cluster/cdi/spec.h"

#include "base/limits.h"
#include "cluster/files.h"
#include "config/share.h"
#include "config/text.h"
#include "report/json.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first in which a name may start with a digit, and the last that Podman 4.3 reads. */
#define VERSION "0.5.0"

#define ADVICE "; mend or remove it, or give -o another file"

bool spec_check_name(const char *name, struct error *error)
{
    size_t length = strlen(name);
    bool fits = length > 0 && length < TENANT_NAME_BYTES;
    for (size_t i = 0; fits && i < length; i++)
        fits =
            isalnum((unsigned char)name[i]) || (i > 0 && i < length - 1 && strchr("._-", name[i]));
    return fits || fail(error,
                        "%s cannot be a share's name; use up to %d ASCII letters and digits, with "
                        "'.', '_' or '-' only between them",
                        quote(name).text, TENANT_NAME_BYTES - 1);
}

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static const char *text_in(const json_t *object, const char *key)
{
    return text_of(json_object_get(object, key));
}

static json_t *devices_of(const struct spec *spec)
{
    return json_object_get(spec->root, "devices");
}

static bool parse(struct spec *spec, const char *text, struct error *error)
{
    json_error_t cause;
    spec->root = json_loads(text, JSON_REJECT_DUPLICATES, &cause);
    if (!spec->root)
        return fail(error, "%s:%d: this is not JSON (%s)" ADVICE, spec->path, cause.line,
                    cause.text);
    if (strcmp(text_in(spec->root, "kind"), SPEC_KIND) != 0)
        return fail(error, "%s is not a CDI spec of the kind " SPEC_KIND "; give -o another file",
                    spec->path);
    return json_is_array(devices_of(spec)) ||
           fail(error, "%s has no list of devices" ADVICE, spec->path);
}

bool spec_open(struct spec *spec, const char *path, struct error *error)
{
    struct keyfile file = {0};
    *spec = (struct spec){.path = path};
    if (path && !keyfile_open(&file, path, KEYFILE_ANYONE, error))
        return false;
    bool opened;
    if (file.text && span_trim(span_of(file.next)).length > 0) {
        opened = parse(spec, file.next, error);
    } else {
        spec->root = json_pack("{ss ss s[]}", "cdiVersion", VERSION, "kind", SPEC_KIND, "devices");
        opened = spec->root || fail(error, "out of memory");
    }
    keyfile_close(&file);
    return opened;
}

void spec_close(struct spec *spec)
{
    json_decref(spec->root);
    spec->root = NULL;
}

size_t spec_count(const struct spec *spec)
{
    return json_array_size(devices_of(spec));
}

struct spec_device spec_device_at(const struct spec *spec, size_t index)
{
    const json_t *device = json_array_get(devices_of(spec), index);
    const json_t *edits = json_object_get(device, "containerEdits");
    const json_t *mounts = json_object_get(edits, "mounts");
    const json_t *variables = json_object_get(edits, "env");
    struct spec_device found = {text_in(device, "name"), "", ""};
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        if (strcmp(text_in(mount, "containerPath"), SHARE_PATH) == 0)
            found.share_path = text_in(mount, "hostPath");
    }
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *entry = text_of(json_array_get(variables, i));
        if (strncmp(entry, EDITS_GPUS, strlen(EDITS_GPUS)) == 0)
            found.gpus = entry + strlen(EDITS_GPUS);
    }
    return found;
}

size_t spec_find(const struct spec *spec, const char *name)
{
    size_t index = 0;
    while (index < spec_count(spec) && strcmp(spec_device_at(spec, index).name, name) != 0)
        index++;
    return index;
}

/* NULL if a path is not UTF-8, which JSON cannot hold. */
static json_t *edits_as_json(const struct edits *edits)
{
    json_t *variables = json_pack("[s]", EDITS_STATE_DIR);
    json_t *mounts = json_array();
    int failed = 0;
    if (edits->gpus[0])
        failed |= json_array_append_new(variables, json_pack("s+", EDITS_GPUS, edits->gpus));
    for (const struct mount *mount = edits->mounts; mount < edits->mounts + MOUNT_COUNT; mount++)
        failed |= json_array_append_new(mounts,
                                        json_pack("{ss ss s[ss]}", "hostPath", mount->host_path,
                                                  "containerPath", mount->container_path, "options",
                                                  "bind", mount->read_only ? "ro" : "rw"));
    json_t *whole = json_pack("{so so}", "env", variables, "mounts", mounts);
    if (failed)
        json_decref(whole);
    return failed ? NULL : whole;
}

bool spec_put(struct spec *spec, const char *name, const struct edits *edits, struct error *error)
{
    size_t index = spec_find(spec, name);
    if (index == spec_count(spec))
        json_array_append_new(devices_of(spec), json_pack("{ss}", "name", name));
    return json_object_set_new(json_array_get(devices_of(spec), index), "containerEdits",
                               edits_as_json(edits)) == 0 ||
           fail(error, "a CDI spec cannot hold %s or %s; use paths that are valid UTF-8",
                quote(edits->mounts[MOUNT_SHARE].host_path).text,
                quote(edits->mounts[MOUNT_STATE].host_path).text);
}

void spec_remove(struct spec *spec, const char *name)
{
    json_array_remove(devices_of(spec), spec_find(spec, name));
}

/* A link is followed, so that it still leads to the spec. */
static bool replace(const char *path, const char *text, struct error *error)
{
    char resolved[PATH_MAX];
    char *line = NULL;
    int bytes = asprintf(&line, "%s\n", text);
    if (bytes < 0)
        return fail(error, "out of memory");
    bool written = bytes <= KEYFILE_MOST_BYTES
                       ? files_replace(realpath(path, resolved) ? resolved : path, line,
                                       (size_t)bytes, 0644, error)
                       : fail(error, "%s is full; remove a share, or give -o another file", path);
    free(line);
    return written;
}

bool spec_save(const struct spec *spec, struct error *error)
{
    if (spec->path && spec_count(spec) == 0)
        return unlink(spec->path) == 0 || errno == ENOENT ||
               fail(error, "cannot remove %s: %m", spec->path);
    char *text = text_of_json(spec->root, JSON_INDENT(2));
    if (!text)
        return fail(error, "out of memory");
    bool saved = true;
    if (spec->path)
        saved = replace(spec->path, text, error);
    else
        puts(text);
    free(text);
    return saved;
}
