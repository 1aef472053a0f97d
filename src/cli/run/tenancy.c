#include "cli/run/tenancy.h"

#include "base/log.h"
#include "cli/concurrent/rules.h"
#include "cli/run/library.h"
#include "config/options.h"
#include "config/text.h"
#include "ledger/control.h"
#include "ledger/glance.h"
#include "ledger/imposed.h"
#include "report/uuid.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_NAME_ATTEMPTS = 1000,
    NAME_STEM_BYTES = 40 /* leaves room for a pid and a suffix */
};

static void copy_name(char to[TENANT_NAME_BYTES], const char *from)
{
    (void)snprintf(to, TENANT_NAME_BYTES, "%s", from);
}

/* Whether the file behind this lease was already open when the program started. */
static bool was_inherited(int lease_fd)
{
    struct stat lease;
    DIR *descriptors = fstat(lease_fd, &lease) == 0 ? opendir("/proc/self/fd") : NULL;
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));) {
        struct stat other;
        int fd = (int)strtol(entry->d_name, NULL, 10);
        found = entry->d_name[0] != '.' && fd != lease_fd && fstat(fd, &other) == 0 &&
                other.st_dev == lease.st_dev && other.st_ino == lease.st_ino;
    }
    closedir(descriptors);
    return found;
}

/* Takes the leases of the tenants around `inner`, as far out as they are alive. */
static bool hold_outer(struct tenancy *tenancy, const struct ledger *inner, const char *directory,
                       struct error *error)
{
    while (tenancy->outer_count < LEDGER_MOST_LEVELS && ledger_spec(inner).parent[0]) {
        struct tenant_spec spec = {0};
        struct ledger *next = &tenancy->outer[tenancy->outer_count];
        struct error cause;
        bool absent = false;
        copy_name(spec.name, ledger_spec(inner).parent);
        if (!ledger_open(next, directory, &spec, LEDGER_JOIN, &absent, &cause))
            return absent || fail(error, "%s", cause.text);
        tenancy->outer_count++;
        inner = next;
    }
    return true;
}

static bool find_named(struct tenancy *tenancy, const struct request *request,
                       const struct limits *share, struct error *error)
{
    struct error ignored; /* the request is refused for the same reason */
    const char *share_name = request->site.share.name;
    if (!request->name_variable[0] || strcmp(request->name_variable, share_name) == 0)
        return true;
    struct tenant_spec spec = {.limits =
                                   site_fit(&request->site, share, &request->variables, &ignored)};
    copy_name(spec.parent, share_name);
    copy_name(spec.name, request->name_variable);

    /* With the library and limits in the environment, any CUDA program started here would make the
     * tenant again. So closing every lease is no way out of it. */
    bool preloaded = library_is_listed(getenv(VARIABLE_PRELOAD));
    enum ledger_mode mode =
        preloaded && limits_any(&request->variables) ? LEDGER_JOIN_OR_CREATE : LEDGER_JOIN;
    struct ledger *enclosing = &tenancy->outer[0];
    struct error cause;
    bool absent = false;
    if (!ledger_open(enclosing, request->state_dir, &spec, mode, &absent, &cause))
        return absent || fail(error, "%s", cause.text);
    if (!preloaded && !was_inherited(enclosing->lease_fd)) {
        ledger_close(enclosing);
        return true;
    }
    tenancy->outer_count = 1;
    return hold_outer(tenancy, enclosing, request->state_dir, error);
}

bool tenancy_find_enclosing(struct tenancy *tenancy, const struct request *request,
                            struct error *error)
{
    const struct share *share = &request->site.share;
    struct ledger ledger = {0};
    if (!share->name[0])
        return find_named(tenancy, request, &share->limits, error);
    if (!imposed_open_share(&ledger, request->state_dir, share->name, share->job, &share->limits,
                            error))
        return false;
    struct limits limits = control_limits(&ledger);
    bool found = find_named(tenancy, request, &limits, error);
    size_t count = tenancy->outer_count;
    if (found && count < LEDGER_MOST_LEVELS &&
        (!count || ledger_spec(&tenancy->outer[count - 1]).role != ROLE_SHARE))
        tenancy->outer[tenancy->outer_count++] = ledger;
    else
        ledger_close(&ledger);
    return found;
}

/* The command's base name, as far as it is fit for a tenant's name. */
static void name_stem(const char *command, char stem[NAME_STEM_BYTES])
{
    size_t used = 0;
    for (const char *at = basename(command); *at;) {
        size_t length = printable_bytes(at);
        size_t step = length ? length : 1;
        if (used + step >= NAME_STEM_BYTES)
            break;
        memcpy(stem + used, length ? at : "_", step);
        used += step;
        at += step;
    }
    stem[used] = '\0';
}

/* A pid is not unique: a tenant outlives its first process, and containers share the directory. */
static bool open_fresh(struct ledger *ledger, const struct request *request,
                       struct tenant_spec *spec, struct error *error)
{
    char stem[NAME_STEM_BYTES];
    name_stem(request->command[0], stem);
    spec->by_file_only = true;
    for (int attempt = 1; attempt <= MOST_NAME_ATTEMPTS; attempt++) {
        if (attempt == 1)
            (void)snprintf(spec->name, sizeof spec->name, "%s-%d", stem, getpid());
        else
            (void)snprintf(spec->name, sizeof spec->name, "%s-%d-%d", stem, getpid(), attempt);
        share_qualify(&request->site.share, spec->name);
        if (!ledger_open(ledger, request->state_dir, spec, LEDGER_JOIN_OR_CREATE, NULL, error))
            return false;
        if (ledger->created)
            return true;
        ledger_close(ledger);
    }
    return fail(error, "every name up to %s is taken; give one with --name",
                quote(spec->name).text);
}

static bool open_own(struct tenancy *tenancy, const struct request *request,
                     struct tenant_spec *spec, struct error *error)
{
    if (!spec->name[0])
        return open_fresh(&tenancy->own, request, spec, error);
    return ledger_open(&tenancy->own, request->state_dir, spec, LEDGER_JOIN_OR_CREATE, NULL, error);
}

static bool check_fit(struct tenancy *tenancy, const struct terms *terms,
                      const struct gpu_choice *gpus, struct error *error)
{
    if (terms_check_fit(terms, gpus, error))
        return true;
    tenancy->too_small = gpus_too_small(gpus, &terms->limits);
    return false;
}

static struct lineage lineage_of(const struct tenancy *tenancy)
{
    struct lineage lineage = {.count = tenancy->outer_count};
    for (size_t i = 0; i < lineage.count; i++)
        lineage.outer[i] = ledger_spec(&tenancy->outer[i]);
    return lineage;
}

struct limits tenancy_new_limits(const struct tenancy *tenancy, const struct request *request)
{
    struct lineage lineage = lineage_of(tenancy);
    struct terms terms = request_terms(request, lineage.count ? &lineage.outer[0] : NULL);
    return terms_new_tenant(&terms, &lineage).limits;
}

static bool enter_alone(struct tenancy *tenancy, const struct request *request,
                        const struct gpu_choice *gpus, struct error *error)
{
    struct terms terms = request_terms(request, NULL);
    struct tenant_spec spec = {.limits = terms.limits, .concurrent = request->concurrent};
    if (!rules_check_terms(&terms, &spec, error))
        return false;
    copy_name(spec.name, request->name[0] ? request->name : request->name_variable);
    if (!terms_check_guarantee(&terms, spec.name, &(struct lineage){0}, error) ||
        !check_fit(tenancy, &terms, gpus, error) || !open_own(tenancy, request, &spec, error))
        return false;
    struct tenant_spec recorded = ledger_spec(&tenancy->own);
    return rules_check_entry(&terms, request->concurrent, &recorded, error) &&
           terms_check_same(&terms, &recorded, error) &&
           hold_outer(tenancy, &tenancy->own, request->state_dir, error);
}

static bool enter_nested(struct tenancy *tenancy, const struct request *request,
                         const struct gpu_choice *gpus, struct error *error)
{
    struct lineage lineage = lineage_of(tenancy);
    struct tenant_spec enclosing = lineage.outer[0];
    struct terms terms = request_terms(request, &enclosing);
    struct tenant_spec spec = terms_new_tenant(&terms, &lineage);
    /* In a share, TRANCHE_NAME need not be a tenant that is around us already. */
    bool names_enclosing = strcmp(request->name_variable, enclosing.name) == 0;
    copy_name(spec.name,
              request->name[0] || names_enclosing ? request->name : request->name_variable);
    spec.concurrent = enclosing.concurrent;

    bool stays = strcmp(spec.name, enclosing.name) == 0;
    size_t depth = lineage.count - (lineage.outer[lineage.count - 1].role == ROLE_SHARE);
    if (!stays && depth >= LEDGER_MOST_NESTED)
        return fail(error,
                    "tenants nest at most %d deep, and %s is at that depth; run the command "
                    "directly, under that tenant's limits",
                    LEDGER_MOST_NESTED, quote(enclosing.name).text);
    if (!rules_check_entry(&terms, request->concurrent, &enclosing, error) ||
        !terms_check_tighter(&terms, &lineage, gpus, error) ||
        !terms_check_guarantee(&terms, spec.name, &lineage, error) ||
        !check_fit(tenancy, &terms, gpus, error) || !open_own(tenancy, request, &spec, error))
        return false;

    struct tenant_spec recorded = ledger_spec(&tenancy->own);
    if (!stays && strcmp(recorded.parent, enclosing.name) != 0)
        return fail(error,
                    "--name: %s is a tenant outside %s, which a nested run cannot leave; choose "
                    "another name",
                    quote(recorded.name).text, quote(enclosing.name).text);
    return terms_check_same(&terms, &recorded, error);
}

static bool add_gpus(struct ledger *ledger, const struct gpu_choice *gpus, struct error *error)
{
    for (size_t i = 0; i < gpus->count; i++) {
        struct gpu_uuid uuid;
        if (!uuid_parse(gpus->cards[i]->uuid, &uuid))
            continue;
        int gpu = ledger_add_gpu(ledger, &uuid, gpus->cards[i]->usable_bytes, false);
        if (gpu < 0)
            return fail(error, "a tenant can use at most %d GPUs; list fewer with --gpu",
                        LEDGER_MOST_GPUS);
        if (gpus->cards[i]->instance.exists)
            ledger_mark_instance(ledger, gpu);
    }
    return true;
}

bool tenancy_add_gpus(struct tenancy *tenancy, const struct gpu_choice *gpus, struct error *error)
{
    /* From the outside in, so that an inner quota never shows without the one that covers it. */
    for (size_t i = tenancy->outer_count; i-- > 0;) {
        if (!add_gpus(&tenancy->outer[i], gpus, error))
            return false;
    }
    bool added = add_gpus(&tenancy->own, gpus, error);
    command_lock_release(&tenancy->lock);
    return added;
}

static bool has_gpus(const struct ledger *ledger, const struct gpu_choice *gpus)
{
    struct tenant_view view;
    struct error unreadable;
    bool has_all = ledger_view(ledger, &view, &unreadable);
    for (size_t i = 0; has_all && i < gpus->count; i++) {
        struct gpu_uuid uuid = uuid_of_card(gpus->cards[i]);
        has_all = false;
        for (size_t j = 0; j < view.gpu_count; j++)
            has_all |= gpu_uuid_equal(&view.gpus[j].uuid, &uuid);
    }
    return has_all;
}

static bool lock_family(struct tenancy *tenancy, struct error *error)
{
    const struct ledger *outermost =
        tenancy->outer_count ? &tenancy->outer[tenancy->outer_count - 1] : &tenancy->own;
    return command_lock_take(&tenancy->lock, outermost, LOCK_TO_EXTEND_FAMILY, error);
}

/* A run that only joins adds nothing to the family, and so waits for nobody. */
bool tenancy_enter(struct tenancy *tenancy, const struct request *request,
                   const struct gpu_choice *gpus, struct error *error)
{
    if (!tenancy->own.record && tenancy->outer_count)
        return lock_family(tenancy, error) && enter_nested(tenancy, request, gpus, error);
    return (tenancy->own.record || enter_alone(tenancy, request, gpus, error)) &&
           (has_gpus(&tenancy->own, gpus) || lock_family(tenancy, error));
}

void tenancy_step_out(struct tenancy *tenancy, const struct request *request)
{
    struct tenant_spec recorded = ledger_spec(&tenancy->own);
    struct terms asked = request_terms(request, NULL);
    if (tenancy->own.created ||
        (!recorded.parent[0] && limits_equal(&recorded.limits, &asked.limits)))
        ledger_close(&tenancy->own);
    command_lock_release(&tenancy->lock);
}

uint32_t tenancy_changes(const struct tenancy *tenancy, const struct request *request)
{
    uint32_t changes = 0;
    for (size_t i = 0; i < tenancy->outer_count; i++)
        changes += control_changes(&tenancy->outer[i]);
    if (tenancy->own.record)
        return changes + control_changes(&tenancy->own);

    struct glance glance;
    struct error ignored;
    bool absent = false;
    const char *name = request->name[0] ? request->name : request->name_variable;
    if (name[0] && glance_open(&glance, request->state_dir, name, &absent, &ignored)) {
        changes += glance.spec.changes;
        glance_close(&glance);
    }
    return changes;
}

const struct ledger *tenancy_promisee(const struct tenancy *tenancy)
{
    for (size_t i = tenancy->outer_count; i-- > 0;) {
        struct tenant_spec spec = ledger_spec(&tenancy->outer[i]);
        if (limits_have_quota(&spec.limits))
            return &tenancy->outer[i];
    }
    return &tenancy->own;
}

const struct ledger *tenancy_guarantor(const struct tenancy *tenancy)
{
    for (size_t i = tenancy->outer_count; i-- > 0;) {
        if (control_limits(&tenancy->outer[i]).guarantee_ppm)
            return &tenancy->outer[i];
    }
    return &tenancy->own;
}

const struct ledger *tenancy_sms_holder(const struct tenancy *tenancy)
{
    for (size_t i = tenancy->outer_count; i-- > 0;) {
        struct limits limits = control_limits(&tenancy->outer[i]);
        if (limits_have_sms(&limits))
            return &tenancy->outer[i];
    }
    return &tenancy->own;
}

bool tenancy_adds_promises(const struct tenancy *tenancy, const struct gpu_choice *gpus)
{
    const struct ledger *promisee = tenancy_promisee(tenancy);
    const struct ledger *guarantor = tenancy_guarantor(tenancy);
    const struct ledger *sms_holder = tenancy_sms_holder(tenancy);
    struct limits limits = control_limits(promisee);
    struct limits sms = control_limits(sms_holder);
    return (limits_have_quota(&limits) && !has_gpus(promisee, gpus)) ||
           (control_limits(guarantor).guarantee_ppm && !has_gpus(guarantor, gpus)) ||
           (limits_have_sms(&sms) && !has_gpus(sms_holder, gpus));
}

void tenancy_warn_of_pause(const struct tenancy *tenancy)
{
    for (size_t i = tenancy->outer_count + 1; i-- > 0;) {
        struct tenant_spec spec = ledger_spec(i ? &tenancy->outer[i - 1] : &tenancy->own);
        if (spec.run_state == RUN_RUNNING)
            continue;
        log_line(LOG_WARN,
                 "tenant %s is %s, so the command's GPU work waits until 'tranche resume' is run "
                 "for it",
                 quote(spec.name).text,
                 spec.run_state == RUN_PAUSED ? "paused" : "paused and evicted");
        return;
    }
}

static bool set_or_unset(const char *variable, const char *value, struct error *error)
{
    return (value[0] ? setenv(variable, value, 1) : unsetenv(variable)) == 0 ||
           fail(error, "cannot set %s: %m", variable);
}

bool tenancy_export(const struct tenancy *tenancy, struct error *error)
{
    struct tenant_spec spec = ledger_spec(&tenancy->own);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (!set_or_unset(option->variable, limit_format(option, &spec.first_limits).text, error))
            return false;
    }
    return set_or_unset(VARIABLE_NAME, spec.name, error);
}

void tenancy_leave(struct tenancy *tenancy)
{
    ledger_close(&tenancy->own);
    for (size_t i = 0; i < tenancy->outer_count; i++)
        ledger_close(&tenancy->outer[i]);
    tenancy->outer_count = 0;
    command_lock_release(&tenancy->lock);
}
