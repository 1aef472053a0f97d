#include "config/share.h"

#include "base/hash.h"
#include "config/config.h"
#include "config/options.h"
#include "config/text.h"

#include <stdio.h>
#include <string.h>

enum {
    UUID_BYTES = 36,
    LONGEST_SUFFIX = 24,
    HASH_BYTES = sizeof "~01234567" - 1
};

struct reader {
    struct keyfile file;
    struct share *share;
    unsigned name_line;
    unsigned state_dir_line;
    unsigned gpu_line;
    unsigned limit_lines[LIMIT_OPTION_COUNT];
};

static bool parse_gpu(const char *value, struct short_text *uuid, struct error *error)
{
    struct span rest = span_of(value);
    if (!(span_take_prefix(&rest, "GPU-") || span_take_prefix(&rest, "MIG-")) ||
        rest.length != UUID_BYTES || strspn(rest.at, "0123456789abcdefABCDEF-") != UUID_BYTES)
        return fail(error, "gpu: %s is not a GPU's whole UUID; 'nvidia-smi -L' lists them",
                    quote(value).text);
    /* As NVML writes it. Digits and dashes have the bit of lower case already. */
    char *end = stpcpy(uuid->text, (value[0] | 0x20) == 'g' ? "GPU-" : "MIG-");
    for (size_t i = 0; i < UUID_BYTES; i++)
        end[i] = (char)(rest.at[i] | 0x20);
    return true;
}

static bool take_entry(const struct keyfile_entry *entry, void *data, struct error *error)
{
    struct reader *reader = data;
    struct share *share = reader->share;
    if (entry->section)
        return fail(error, "a share file has no sections; remove this line");
    if (keyfile_key_is(entry->key, "name"))
        return keyfile_note_once(&reader->file, "name", &reader->name_line, error) &&
               config_parse_name("name", entry->value, share->name, error);
    if (keyfile_key_is(entry->key, "state-dir"))
        return keyfile_note_once(&reader->file, "state-dir", &reader->state_dir_line, error) &&
               keyfile_parse_state_dir(entry->value, share->state_dir, error);
    if (keyfile_key_is(entry->key, "gpu"))
        return keyfile_note_once(&reader->file, "gpu", &reader->gpu_line, error) &&
               parse_gpu(entry->value, &share->gpu, error);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const char *key = limit_key(&limit_options[i]);
        if (keyfile_key_is(entry->key, key))
            return keyfile_note_once(&reader->file, key, &reader->limit_lines[i], error) &&
                   limit_parse(&limit_options[i], key, entry->value, &share->limits, error);
    }
    return fail(
        error,
        "unknown key %s; use name, state-dir, gpu, memory, compute, guarantee, priority or sms",
        quote(entry->key).text);
}

static bool check_whole(const struct reader *reader, struct error *error)
{
    const struct limits *limits = &reader->share->limits;
    if (!reader->name_line)
        return fail(error, "%s names no tenant; add a line 'name = NAME'", reader->file.path);
    return limits_check_guarantee(limits->guarantee_ppm, "guarantee", limits->compute_ppm,
                                  "compute", error) ||
           keyfile_blame(reader->file.path, reader->limit_lines[LIMIT_GUARANTEE], error);
}

bool share_read(struct share *share, const char *path, enum keyfile_trust trust,
                struct error *error)
{
    struct reader reader = {.share = share};
    memset(share, 0, sizeof *share);
    bool read = keyfile_open(&reader.file, path, trust, error) &&
                keyfile_visit(&reader.file, take_entry, &reader, error) &&
                (!reader.file.text || check_whole(&reader, error));
    keyfile_close(&reader.file);
    return read;
}

static bool add_line(struct share_text *out, const char *key, const char *value,
                     struct error *error)
{
    bool plain = !value[strcspn(value, "#;")] && value[0] != '"' && value[0] != '\'' &&
                 span_trim(span_of(value)).length == strlen(value);
    const char *mark = plain ? "" : "\"";
    if (!plain && strchr(value, '"'))
        mark = "'";
    if (value[strcspn(value, "\r\n")] || (!plain && strchr(value, mark[0])))
        return fail(error, "%s: %s cannot be written in a share file; use fewer special characters",
                    key, quote(value).text);
    size_t used = strlen(out->text);
    if (value[0])
        (void)snprintf(out->text + used, sizeof out->text - used, "%s = %s%s%s\n", key, mark, value,
                       mark);
    return true;
}

bool share_format(const struct share *share, struct share_text *out, struct error *error)
{
    char checked[PATH_MAX];
    out->text[0] = '\0';
    bool made =
        config_parse_name("name", share->name, checked, error) &&
        (!share->state_dir[0] || keyfile_parse_state_dir(share->state_dir, checked, error)) &&
        limits_check_guarantee(share->limits.guarantee_ppm, "guarantee", share->limits.compute_ppm,
                               "compute", error) &&
        add_line(out, "name", share->name, error) &&
        add_line(out, "state-dir", share->state_dir, error) &&
        add_line(out, "gpu", share->gpu.text, error);
    for (size_t i = 0; made && i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        made = add_line(out, limit_key(option), limit_format(option, &share->limits).text, error);
    }
    return made;
}

/* Copies the text, or if it is too long its start and a hash of the whole. Returns the length. */
static size_t shorten(char *to, const char *text, size_t most_bytes)
{
    if (strlen(text) <= most_bytes)
        return (size_t)snprintf(to, most_bytes + 1, "%s", text);
    size_t kept = most_bytes - HASH_BYTES;
    while (kept > 0 && !printable_bytes(text + kept))
        kept--;
    return (size_t)snprintf(to, most_bytes + 1, "%.*s~%08x", (int)kept, text,
                            (uint32_t)hash_text(0, text, SIZE_MAX));
}

void share_qualify(const struct share *share, char name[TENANT_NAME_BYTES])
{
    char suffix[1 + LONGEST_SUFFIX + 1] = "@";
    char whole[TENANT_NAME_BYTES] = "";
    if (!share->name[0] || !name[0] || strcmp(name, share->name) == 0)
        return;
    size_t suffix_bytes = 1 + shorten(suffix + 1, share->name, LONGEST_SUFFIX);
    size_t name_bytes = strlen(name);
    if (name_bytes > suffix_bytes && strcmp(name + name_bytes - suffix_bytes, suffix) == 0)
        return;
    size_t used = shorten(whole, name, TENANT_NAME_BYTES - 1 - suffix_bytes);
    memcpy(whole + used, suffix, suffix_bytes + 1);
    memcpy(name, whole, sizeof whole);
}
