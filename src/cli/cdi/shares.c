#include "cli/cdi/shares.h"

#include "base/log.h"
#include "cli/admission/ceilings.h"
#include "cli/run/library.h"
#include "config/share.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool stage_common(const struct stage *stage, struct error *error)
{
    struct library library;
    return library_find(&library, error) && library_check_shares(&library, error) &&
           mounts_stage(stage, library.path, error);
}

/* With no limits it is the share as it was, so that a mistyped name makes no unlimited one. */
static bool settle_share(const struct cdi_request *request, const char *path, struct share *share,
                         struct error *error)
{
    *share = (struct share){.limits = request->limits};
    if (!limits_any(&request->limits)) {
        if (!share_read(share, path, KEYFILE_ANYONE, error))
            return false;
        if (!share->name[0])
            return fail(error,
                        "there is no share %s; give it a limit, such as --memory 8G, or see "
                        "'tranche cdi --list'",
                        quote(request->name).text);
    }
    (void)snprintf(share->name, sizeof share->name, "%s", request->name);
    (void)snprintf(share->state_dir, sizeof share->state_dir, CONTAINER_STATE_DIR);
    return limits_check_guarantee(share->limits.guarantee_ppm, "--guarantee",
                                  share->limits.compute_ppm, "--compute", error);
}

/* A container does not see the limits file, so the share itself is held to it. Root makes shares
 * for others. */
static bool bound(struct limits *limits, const struct gpu_choice *gpus, struct error *error)
{
    struct site site;
    struct terms terms = {.limits = *limits};
    if (geteuid() == 0)
        return true;
    if (!site_read(&site, geteuid(), error))
        return false;
    struct limits defaults = site_defaults(&site, limits);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        terms.sources[i] = option->flag;
        if (limit_is_set(option, &defaults))
            option->copy(limits, &defaults);
        if (!limit_is_set(option, limits) && (i == LIMIT_MEMORY || i == LIMIT_COMPUTE))
            option->copy(limits, &site_ceilings(&site)->limits);
    }
    bool fits = ceilings_check_terms(&site, &terms, false, error);
    for (size_t i = 0; fits && i < (gpus->count ? gpus->count : gpus->machine.count); i++) {
        const struct card *card = gpus->count ? gpus->cards[i] : &gpus->machine.cards[i];
        fits =
            !card->usable_bytes || ceilings_check_quota(&site, &terms, card->usable_bytes, error);
    }
    return fits;
}

/* By UUID, since a container numbers its cards in its own way. New limits define a share anew. */
static bool settle_gpus(const struct cdi_job *job, struct limits *limits, const char **gpus,
                        struct error *error)
{
    const struct cdi_request *request = job->request;
    struct gpu_choice choice = {0};
    if (!gpus_choose(&choice, request->gpu_list, false, error))
        return false;
    if (!request->gpu_list) {
        choice.count = 0;
        *gpus = limits_any(&request->limits)
                    ? ""
                    : spec_device_at(&job->spec, spec_find(&job->spec, request->name)).gpus;
    } else if (gpus_export(&choice, error)) {
        *gpus = getenv(VARIABLE_VISIBLE);
    } else {
        return false;
    }
    return gpus_check_quota(&choice, limits, "--memory", error) && bound(limits, &choice, error);
}

static void tell_how_to_use(const struct cdi_job *job)
{
    const char *path = job->spec.path;
    char folder[PATH_MAX];
    printf(SPEC_KIND "=%s\n", job->request->name);
    (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (strcmp(folder, "/etc/cdi") != 0 && strcmp(folder, "/var/run/cdi") != 0 &&
        strcmp(folder, "/run/cdi") != 0)
        log_line(LOG_WARN,
                 "wrote %s; an engine that reads only /etc/cdi and /var/run/cdi needs 'tranche cdi "
                 "--args %s' instead",
                 path, job->request->name);
}

bool shares_define(struct cdi_job *job, struct error *error)
{
    const struct cdi_request *request = job->request;
    bool plain = request->action == CDI_ARGUMENTS;
    struct edits edits;
    struct share share;
    struct share_text text;
    mounts_list(&job->stage, request->name, edits.mounts);
    bool staged = settle_share(request, edits.mounts[MOUNT_SHARE].host_path, &share, error) &&
                  settle_gpus(job, &share.limits, &edits.gpus, error) &&
                  share_format(&share, &text, error) &&
                  (plain ? edits_check_plain(&edits, error)
                         : spec_put(&job->spec, request->name, &edits, error)) &&
                  stage_common(&job->stage, error) &&
                  mounts_stage_share(&job->stage, request->name, text.text, error);
    if (!staged || (!plain && !spec_save(&job->spec, error)))
        return false;
    if (plain)
        edits_print(&edits, stdout);
    else if (job->spec.path)
        tell_how_to_use(job);
    return true;
}

bool shares_remove(struct cdi_job *job, struct error *error)
{
    const char *name = job->request->name;
    struct mount mounts[MOUNT_COUNT];
    mounts_list(&job->stage, name, mounts);
    bool in_spec = spec_find(&job->spec, name) < spec_count(&job->spec);
    if (!in_spec && access(mounts[MOUNT_SHARE].host_path, F_OK) != 0)
        return fail(error, "there is no share %s; 'tranche cdi --list' lists them",
                    quote(name).text);
    spec_remove(&job->spec, name);
    return (!in_spec || spec_save(&job->spec, error)) &&
           mounts_remove_share(&job->stage, name, error);
}

/* The state directory may have moved. Devices that are staged elsewhere are left alone. */
bool shares_refresh(struct cdi_job *job, struct error *error)
{
    for (size_t i = 0; i < spec_count(&job->spec); i++) {
        struct spec_device device = spec_device_at(&job->spec, i);
        struct edits edits = {.gpus = device.gpus};
        mounts_list(&job->stage, device.name, edits.mounts);
        if (strcmp(device.share_path, edits.mounts[MOUNT_SHARE].host_path) == 0 &&
            !spec_put(&job->spec, device.name, &edits, error))
            return false;
    }
    return stage_common(&job->stage, error) &&
           (spec_count(&job->spec) == 0 || spec_save(&job->spec, error));
}
