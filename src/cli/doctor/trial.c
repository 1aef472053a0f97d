#include "cli/doctor/trial.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/site.h"
#include "ledger/directory.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct launch {
    const char *name;
    const char *limit;
    bool bare;
};

void trial_name(char name[TENANT_NAME_BYTES])
{
    (void)snprintf(name, TENANT_NAME_BYTES, "doctor-%d-%x", getpid(), (uint32_t)clock_now_ns());
}

static void launch_load(const void *data)
{
    const struct launch *launch = data;
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) {
        log_line(LOG_ERROR, "cannot resolve /proc/self/exe: %m");
        return;
    }
    if (launch->bare)
        execl(self, self, "doctor", LOAD_WORD, NULL);
    else if (launch->limit)
        execl(self, self, "run", "--name", launch->name, launch->limit, "--", self, "doctor",
              LOAD_WORD, NULL);
    else
        execl(self, self, "run", "--name", launch->name, "--", self, "doctor", LOAD_WORD, NULL);
    log_line(LOG_ERROR, "cannot run %s: %m", self);
}

void trial_start(struct trial *trial, const char *state_dir, const char *limit)
{
    *trial = (struct trial){.state_dir = state_dir, .hearing = HEARD_END};
    struct site site;
    struct error ignored; /* `run` meets it too */
    trial_name(trial->name);
    if (site_read_common(&site, &ignored))
        share_qualify(&site.share, trial->name);
    struct launch launch = {trial->name, limit, !state_dir};
    worker_start(&trial->worker, launch_load, &launch, &trial->answer.error);
}

void trial_order(const struct trial *trial, struct order order)
{
    worker_tell(&trial->worker, &order, sizeof order);
}

bool trial_await(struct trial *trial, int64_t deadline_ns)
{
    struct answer *answer = &trial->answer;
    if (!trial->worker.pid)
        return false;
    trial->hearing =
        worker_hear(&trial->worker, answer, sizeof *answer, deadline_ns, &answer->error);
    if (trial->hearing == HEARD && answer->error.text[0])
        worker_add_last_words(&trial->worker, &answer->error);
    return !answer->error.text[0];
}

void trial_end(struct trial *trial)
{
    struct error ignored;
    worker_stop(&trial->worker);
    if (trial->state_dir)
        directory_sweep(trial->state_dir, NULL, NULL, &ignored);
}

struct search {
    const struct trial *trial;
    const struct gpu_uuid *gpu;
    struct company_sight sight;
};

static bool is_promised_time(const struct tenant_view *view, size_t gpu_index)
{
    const struct limits *limits = &view->spec.limits;
    bool at_work = false;
    for (size_t i = 0; i < view->member_count; i++)
        at_work |= view->members[i].gpus >> gpu_index & 1;
    return at_work && view->spec.run_state == RUN_RUNNING &&
           (limits->guarantee_ppm || limits->priority == PRIORITY_HIGH ||
            (view->spec.concurrent && limits_have_sms(limits)));
}

static void visit(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    struct search *search = data;
    if (unreadable)
        return;
    bool ours = search->trial && view->uid == geteuid() &&
                strcmp(view->spec.name, search->trial->name) == 0;
    search->sight.attached |= ours && view->attached;
    for (size_t i = 0; search->gpu && i < view->gpu_count; i++) {
        if (!gpu_uuid_equal(&view->gpus[i].uuid, search->gpu))
            continue;
        if (ours) {
            search->sight.granted = view->gpus[i].partition;
            continue;
        }
        search->sight.others_groups |= view->gpus[i].partition.groups;
        if (is_promised_time(view, i))
            memcpy(search->sight.promised_time, view->spec.name, TENANT_NAME_BYTES);
    }
}

struct company_sight trial_company(const char *state_dir, const struct trial *trial,
                                   const struct gpu_uuid *gpu)
{
    struct search search = {.trial = trial, .gpu = gpu};
    struct error ignored;
    ledger_visit(state_dir, visit, &search, &ignored);
    return search.sight;
}
