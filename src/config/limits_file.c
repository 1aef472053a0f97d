#include "config/limits_file.h"

#include "base/hash.h"
#include "base/log.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_SHARDS 1000000

/* The first three in order of precedence. */
enum section {
    SECTION_USER,
    SECTION_GROUP,
    SECTION_EVERYONE,
    SECTION_SLURM
};

struct heading {
    uint64_t hash;
    unsigned line;
};

struct reader {
    struct keyfile text;
    struct limits_file *file;
    struct limits_query query;

    enum section section;
    bool applies;           /* the user's or group's section is the person's */
    struct allowance named; /* what that section says so far */
    struct allowance gathered[SECTION_EVERYONE + 1];
    unsigned state_dir_line;
    unsigned shards_line;
    unsigned cap_line;
    struct heading *headings; /* of users and groups */
    size_t heading_count;
};

static void end_section(struct reader *reader)
{
    if (reader->applies)
        allowance_fill(&reader->gathered[reader->section], &reader->named);
    reader->applies = false;
    reader->named = (struct allowance){0};
}

static bool note_heading(struct reader *reader, const char *name, struct error *error)
{
    size_t count = reader->heading_count;
    if ((count & (count + 1)) == 0) {
        struct heading *grown = realloc(reader->headings, 2 * (count + 1) * sizeof *grown);
        if (!grown)
            return fail(error, "the host is out of memory");
        reader->headings = grown;
    }
    uint64_t hash = hash_u64(reader->section);
    for (const char *at = name; *at; at++)
        hash = hash_u64(hash + (unsigned char)lower_ascii(*at));
    reader->headings[reader->heading_count++] = (struct heading){hash, reader->text.line};
    return true;
}

static bool seek_stranger(const struct reader *reader, const char *user, struct error *error)
{
    uid_t uid = 0;
    bool found = false;
    if (!person_find(user, &uid, &found, error))
        return false;
    if (!found)
        log_line(LOG_WARN, "warning: %s:%u: the system knows no user %s, so this binds nobody",
                 reader->text.path, reader->text.line, quote(user).text);
    return true;
}

static bool begin_named(struct reader *reader, const char *name, struct error *error)
{
    struct person *person = reader->query.person;
    if (strchr(name, ','))
        return fail(error, "%s is a list; give each user or group a section", quote(name).text);
    if (!note_heading(reader, name, error))
        return false;
    if (reader->section == SECTION_GROUP)
        return !person || person_is_in(person, name, &reader->applies, error);
    return (!person || person_is(person, name, &reader->applies, error)) &&
           (!reader->query.seeks_strangers || seek_stranger(reader, name, error));
}

static bool begin_section(struct reader *reader, const char *heading, struct error *error)
{
    static const char *const words[] = {"user", "group", "everyone", "slurm"};
    struct span word = {heading, strcspn(heading, " \t")};
    const char *name = span_trim(span_of(heading + word.length)).at;
    end_section(reader);
    for (enum section section = 0; section <= SECTION_SLURM; section++) {
        bool is_named = section < SECTION_EVERYONE;
        if (span_is(word, words[section]) && is_named == (name[0] != '\0')) {
            reader->section = section;
            return !is_named || begin_named(reader, name, error);
        }
    }
    return fail(error, "unknown section %s; use [everyone], [group NAME], [user NAME] or [slurm]",
                quote(heading).text);
}

bool limits_file_parse_shards(const char *source, const char *value, uint32_t *shards,
                              struct error *error)
{
    const char *at = value;
    for (*shards = 0; is_digit(*at) && *shards <= MOST_SHARDS; at++)
        *shards = (*shards * 10) + (uint32_t)(*at - '0');
    return (!*at && *shards >= 1 && *shards <= MOST_SHARDS) ||
           fail(error, "%s: %s is not a whole number from 1 to %d", source, quote(value).text,
                MOST_SHARDS);
}

static bool parse_cap(const char *value, bool *caps, struct error *error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *caps = i % 2;
        if (span_is(span_of(value), words[i]))
            return true;
    }
    return fail(error, "cap: %s is not yes or no", quote(value).text);
}

static bool take_entry(const struct keyfile_entry *entry, void *data, struct error *error)
{
    struct reader *reader = data;
    const struct keyfile *text = &reader->text;
    if (entry->section)
        return begin_section(reader, entry->section, error);
    if (keyfile_key_is(entry->key, "state-dir"))
        return (reader->section == SECTION_EVERYONE ||
                fail(error, "state-dir is for everyone; move it above the first section")) &&
               keyfile_note_once(text, "state-dir", &reader->state_dir_line, error) &&
               keyfile_parse_state_dir(entry->value, reader->file->state_dir, error);
    if (keyfile_key_is(entry->key, "shards-per-gpu"))
        return (reader->section == SECTION_SLURM ||
                fail(error, "shards-per-gpu belongs under [slurm]; move it there")) &&
               keyfile_note_once(text, "shards-per-gpu", &reader->shards_line, error) &&
               limits_file_parse_shards("shards-per-gpu", entry->value,
                                        &reader->file->shards_per_gpu, error);
    if (reader->section == SECTION_SLURM && keyfile_key_is(entry->key, "cap"))
        return keyfile_note_once(text, "cap", &reader->cap_line, error) &&
               parse_cap(entry->value, &reader->file->caps_shards, error);
    if (reader->section == SECTION_SLURM)
        return fail(error, "unknown key %s; [slurm] has only shards-per-gpu and cap",
                    quote(entry->key).text);
    bool is_named = reader->section != SECTION_EVERYONE;
    return allowance_take(is_named ? &reader->named : &reader->gathered[SECTION_EVERYONE], text,
                          entry, error);
}

static int compare_headings(const void *first, const void *second)
{
    const struct heading *a = first;
    const struct heading *b = second;
    if (a->hash != b->hash)
        return a->hash > b->hash ? 1 : -1;
    return (a->line > b->line) - (a->line < b->line);
}

/* A second section for somebody, added at the end, would lose to the first in silence. */
static bool refuse_repeats(struct reader *reader, struct error *error)
{
    struct heading *headings = reader->headings;
    if (headings)
        qsort(headings, reader->heading_count, sizeof *headings, compare_headings);
    for (size_t i = 1; headings && i < reader->heading_count; i++) {
        if (headings[i].hash == headings[i - 1].hash)
            return fail(error, "%s:%u: this section was already given on line %u; merge the two",
                        reader->text.path, headings[i].line, headings[i - 1].line);
    }
    return true;
}

bool limits_file_read(struct limits_file *file, struct limits_query query, struct error *error)
{
    struct reader reader = {.file = file, .query = query, .section = SECTION_EVERYONE};
    memset(file, 0, sizeof *file);
    bool opened = keyfile_open(&reader.text, query.path, query.trust, error);
    file->exists = !opened || reader.text.text;
    bool read = opened && keyfile_visit(&reader.text, take_entry, &reader, error) &&
                refuse_repeats(&reader, error);
    end_section(&reader);
    for (size_t i = 0; read && query.person && i <= SECTION_EVERYONE; i++)
        allowance_fill(&file->allowance, &reader.gathered[i]);
    allowance_settle(&file->allowance);
    free(reader.headings);
    keyfile_close(&reader.text);
    return read;
}
