/* The GPUs, tenants and processes that a log names. */
#ifndef TRANCHE_REPORT_PLOT_SUBJECTS_H
#define TRANCHE_REPORT_PLOT_SUBJECTS_H

#include "base/error.h"
#include "base/map.h"
#include "report/plot/reading.h"

enum subject_kind {
    SUBJECT_GPU,
    SUBJECT_TENANT,
    SUBJECT_PROCESS
};

/* Text that is unknown is empty. It is the log's own, and may hold any bytes. */
enum subject_text {
    /* These tell subjects apart. */
    TEXT_NAME, /* a GPU's UUID, or failing that its host and index */
    TEXT_USER,
    TEXT_PART, /* a GPU's MIG instance, a tenant's parent, a process's PID */
    KEY_TEXTS,

    /* These describe a GPU. */
    TEXT_MODEL = KEY_TEXTS,
    TEXT_INDEX,
    TEXT_UUID,
    TEXT_HOST,
    TEXT_COUNT
};

struct subject {
    enum subject_kind kind;
    uint32_t id;
    uint32_t gpu; /* a GPU's is its own id */
    char *texts[TEXT_COUNT];
};

/* A zeroed one is empty. */
struct subjects {
    struct subject **all; /* by id */
    size_t count;
    size_t room;
    size_t gpu_count;
    size_t text_bytes;
    struct map by_hash;
};

struct gpu_names {
    const char *uuid;
    const char *index;
    const char *host;
    const char *model;
    const char *instance;
};

/* Each finds a subject or adds it, and fails when there are too many. A tenant that is on no GPU
 * belongs to one whose names are all empty. */
struct subject *subjects_gpu(struct subjects *subjects, const struct gpu_names *names,
                             struct error *error);
struct subject *subjects_user(struct subjects *subjects, enum subject_kind kind, uint32_t gpu,
                              const char *const key[KEY_TEXTS], struct error *error);

void subjects_free(struct subjects *subjects);

#endif
