#include "cli/doctor/machine/logind.h"
#include "cli/doctor/machine/machine.h"
#include "cli/sentence.h"
#include "cli/state_dir.h"
#include "config/config.h"
#include "ledger/record.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define SHARED_MEMORY "/dev/shm/"
#define COMMON_FIX \
    "while no tenant runs, have root run 'install -d -m 1777 /run/tranche' at each boot"

enum {
    FEW_TENANTS = 16
};

/* The first fix stands, since one is often the cure for the rest too. */
static void warn(struct finding *finding, const char *detail, const char *fix)
{
    finding->health = HEALTH_WARNING;
    sentence_add(&finding->advice.detail, ". %s", detail);
    if (!finding->advice.fix.text[0])
        sentence_add(&finding->advice.fix, "%s", fix);
}

/* By others, or else by its group. */
static bool is_open_to_others(const char *real_path, const struct stat *directory)
{
    bool to_all = (directory->st_mode & S_IRWXO) == S_IRWXO;
    if (!to_all && (directory->st_mode & S_IRWXG) != S_IRWXG)
        return false;
    char path[PATH_MAX];
    memcpy(path, real_path, strlen(real_path) + 1);
    for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
        struct stat outer;
        *slash = '\0';
        if (stat(path, &outer) != 0 || !(outer.st_mode & (S_IXOTH | S_IXGRP)))
            return false;
    }
    return true;
}

static void examine_sharing(const char *real_path, struct state_facts *state,
                            struct finding *finding)
{
    struct stat directory;
    if (stat(real_path, &directory) != 0)
        return;
    state->shared = truth_of(is_open_to_others(real_path, &directory));
    if (state->shared == TRUTH_NO) {
        warn(finding, "Other users cannot use it, so their tenants and yours ignore each other",
             getenv(VARIABLE_STATE_DIR) ? "to share a GPU with them, unset " VARIABLE_STATE_DIR
                                          ", or all set it to one directory of mode 1777"
                                        : "have its owner give it mode 1777");
        return;
    }
    sentence_add(&finding->advice.detail, ", and is shared with %s",
                 directory.st_mode & S_IWOTH ? "all users" : "the users of its group");
    if (!(directory.st_mode & S_ISVTX))
        warn(finding, "They can delete each other's records", "have its owner run chmod +t on it");
}

static void examine_space(struct state_facts *state, struct finding *finding)
{
    struct statvfs space;
    if (statvfs(state->path, &space) != 0 || space.f_blocks == 0)
        return;
    state->free_bytes = known_if(true, (uint64_t)space.f_bavail * space.f_frsize);
    if (state->free_bytes.value >= FEW_TENANTS * RECORD_FILE_BYTES)
        return;
    struct error detail;
    fail(&detail, "It has only %s free, and each tenant takes %s",
         format_bytes(state->free_bytes.value).text, format_bytes(RECORD_FILE_BYTES).text);
    warn(finding, detail.text, "free some space there; start a container with a larger --shm-size");
}

/* Making a tenant tries all that `run` needs of the directory: room, links and locks. */
static bool try_tenant(const char *directory, struct error *error)
{
    struct tenant_spec spec = {0};
    struct ledger ledger;
    trial_name(spec.name);
    bool made = ledger_open(&ledger, directory, &spec, LEDGER_JOIN_OR_CREATE, NULL, error);
    ledger_close(&ledger);
    return made;
}

void state_examine(struct checkup *checkup)
{
    struct state_facts *state = &checkup->state;
    struct finding *finding = &checkup->parts[PART_STATE];
    struct error error;
    if (!state_dir_resolve(state->path, &error))
        state->path[0] = '\0';
    if (!state->path[0] || !try_tenant(state->path, &error)) {
        *finding = (struct finding){HEALTH_PROBLEM, advice_of(&error)};
        return;
    }

    finding->health = HEALTH_OK;
    sentence_add(&finding->advice.detail, "%s can hold tenants' records", state->path);
    char real_path[PATH_MAX];
    if (realpath(state->path, real_path)) {
        examine_sharing(real_path, state, finding);
        state->removed_at_logout =
            truth_of(strncmp(real_path, SHARED_MEMORY, strlen(SHARED_MEMORY)) == 0 &&
                     logind_removes_ipc(""));
    }
    if (state->removed_at_logout == TRUTH_YES)
        warn(finding,
             "systemd's RemoveIPC deletes a user's records when they log out, and their tenants "
             "then lose what they were promised",
             COMMON_FIX ", or run 'loginctl enable-linger' for each user");
    examine_space(state, finding);
}
