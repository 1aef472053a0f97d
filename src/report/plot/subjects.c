#include "report/plot/subjects.h"

#include "report/plot/grow.h"

#include <stdio.h>
#include <string.h>

#define ADVICE "; split it, and plot each part"

/* These bound the memory that a log takes, whatever its length. */
enum {
    MOST_GPUS = 16384,
    MOST_USERS = 1000000,
    MOST_TEXT_BYTES = 128 << 20
};

static uint64_t hash_of(enum subject_kind kind, uint32_t gpu, const char *const key[KEY_TEXTS])
{
    uint64_t hash = ((uint64_t)gpu << 2) | kind;
    for (int i = 0; i < KEY_TEXTS; i++) {
        hash = hash_u64(hash);
        for (const char *c = key[i]; *c; c++)
            hash = (hash * 33) + (unsigned char)*c;
    }
    return hash;
}

static bool has_key(const struct subject *subject, enum subject_kind kind, uint32_t gpu,
                    const char *const key[KEY_TEXTS])
{
    for (int i = 0; i < KEY_TEXTS; i++) {
        if (strcmp(subject->texts[i], key[i]) != 0)
            return false;
    }
    return subject->kind == kind && (kind == SUBJECT_GPU || subject->gpu == gpu);
}

/* The empty text of every subject, of which a long log may have very many. */
static char nothing[] = "";

static bool learn(struct subjects *subjects, struct subject *subject, enum subject_text which,
                  const char *text, struct error *error)
{
    if (subject->texts[which][0] || !text[0])
        return true;
    subjects->text_bytes += strlen(text);
    if (subjects->text_bytes > MOST_TEXT_BYTES)
        return fail(error, "the log has over %d MiB of different names" ADVICE,
                    MOST_TEXT_BYTES >> 20);
    char *copy = strdup(text);
    if (copy)
        subject->texts[which] = copy;
    return copy || fail(error, "out of memory");
}

static bool check_room(const struct subjects *subjects, enum subject_kind kind, struct error *error)
{
    if (kind == SUBJECT_GPU)
        return subjects->gpu_count < MOST_GPUS ||
               fail(error, "the log names over %d GPUs" ADVICE, MOST_GPUS);
    return subjects->count - subjects->gpu_count < MOST_USERS ||
           fail(error, "the log names over %d tenants and processes" ADVICE, MOST_USERS);
}

/* NULL when memory is out. */
static struct subject *add(struct subjects *subjects, enum subject_kind kind, uint32_t gpu)
{
    struct subject **all =
        grown(subjects->all, &subjects->room, subjects->count, sizeof(struct subject *));
    if (!all)
        return NULL;
    subjects->all = all;
    struct subject *subject = malloc(sizeof *subject);
    if (!subject)
        return NULL;
    uint32_t id = (uint32_t)subjects->count++;
    all[id] = subject;
    subjects->gpu_count += kind == SUBJECT_GPU;
    *subject = (struct subject){.kind = kind, .id = id, .gpu = kind == SUBJECT_GPU ? id : gpu};
    for (int i = 0; i < TEXT_COUNT; i++)
        subject->texts[i] = nothing;
    return subject;
}

struct subject *subjects_user(struct subjects *subjects, enum subject_kind kind, uint32_t gpu,
                              const char *const key[KEY_TEXTS], struct error *error)
{
    uint64_t hash = hash_of(kind, gpu, key) | 1;
    for (const struct map_entry *entry; (entry = map_get(&subjects->by_hash, hash)); hash += 2) {
        if (has_key(entry->pointer, kind, gpu, key))
            return entry->pointer;
    }
    if (!check_room(subjects, kind, error))
        return NULL;
    struct subject *subject = add(subjects, kind, gpu);
    struct map_entry entry = {.key = hash, .pointer = subject};
    bool added = (subject && map_put(&subjects->by_hash, entry)) || fail(error, "out of memory");
    for (int i = 0; subject && added && i < KEY_TEXTS; i++)
        added = learn(subjects, subject, i, key[i], error);
    return added ? subject : NULL;
}

struct subject *subjects_gpu(struct subjects *subjects, const struct gpu_names *names,
                             struct error *error)
{
    char place[512] = "";
    if (!names->uuid[0] && names->index[0])
        (void)snprintf(place, sizeof place, "%s/%s", names->host, names->index);
    const char *key[KEY_TEXTS] = {names->uuid[0] ? names->uuid : place, "", names->instance};
    struct subject *gpu = subjects_user(subjects, SUBJECT_GPU, 0, key, error);
    bool described = gpu && learn(subjects, gpu, TEXT_UUID, names->uuid, error) &&
                     learn(subjects, gpu, TEXT_INDEX, names->index, error) &&
                     learn(subjects, gpu, TEXT_HOST, names->host, error) &&
                     learn(subjects, gpu, TEXT_MODEL, names->model, error);
    return described ? gpu : NULL;
}

void subjects_free(struct subjects *subjects)
{
    for (size_t id = 0; id < subjects->count; id++) {
        for (int i = 0; i < TEXT_COUNT; i++) {
            if (subjects->all[id]->texts[i] != nothing)
                free(subjects->all[id]->texts[i]);
        }
        free(subjects->all[id]);
    }
    free(subjects->all);
    map_clear(&subjects->by_hash);
}
