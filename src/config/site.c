#include "config/site.h"

#include "base/log.h"
#include "base/state_paths.h"
#include "config/config.h"
#include "config/trust.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool site_read_hami(struct site *site, struct error *error)
{
    bool read = hami_read(&site->hami, error);
    site->share_is_hami = !site->has_share && (!read || site->hami.name[0]);
    if (site->has_share)
        hami_move_to_cards(&site->hami);
    if (site->share_is_hami) {
        site->has_share = true;
        site->share.limits = site->hami.limits;
        memcpy(site->share.name, site->hami.name, sizeof site->share.name);
    }
    return read;
}

static bool has_file(const struct site *site)
{
    return (site->has_share && !site->share_is_hami) || site->file.exists;
}

static const char *file_of(const struct site *site)
{
    return site->has_share && !site->share_is_hami ? share_source(&site->share) : LIMITS_FILE_PATH;
}

static bool read_both(struct site *site, struct person *person, struct error *error)
{
    struct limits_query query = {LIMITS_FILE_PATH, KEYFILE_ONLY_ROOT, person, false};
    bool read_limits = limits_file_read(&site->file, query, error);
    bool read_share = share_read(&site->share, SHARE_PATH, KEYFILE_ONLY_ROOT, error);
    if (read_share && !site->share.name[0])
        read_share = share_read_variable(&site->share, error);
    site->has_share = !read_share || site->share.name[0];
    return site_read_hami(site, error) && read_limits && read_share;
}

bool site_read(struct site *site, uid_t uid, struct error *error)
{
    struct person person = {.uid = trust_uid_for(LIMITS_FILE_PATH, uid)};
    bool read = read_both(site, &person, error);
    if (read && person.looked_up && !person.name[0])
        log_line(LOG_WARN,
                 "the system knows no user with uid %u, so no [user NAME] of %s applies to it",
                 person.uid, LIMITS_FILE_PATH);
    person_free(&person);
    /* A share from a variable is not the administrator's word. */
    struct error lowered;
    if (read && site_share_is_variables(site))
        site->share.limits = site_fit(site, &site->share.limits, &site->share.limits, &lowered);
    return read;
}

bool site_read_common(struct site *site, struct error *error)
{
    return read_both(site, NULL, error);
}

bool site_has_ceiling(const struct site *site)
{
    return limits_any(&site_ceilings(site)->limits) ||
           clause_holds(site_ceilings(site), LIMIT_GUARANTEE);
}

bool site_binds(const struct site *site)
{
    return site->has_share || site_has_ceiling(site) ||
           limits_any(&site->file.allowance.of[CLAUSE_DEFAULT].limits);
}

/* A user's ceiling is one record, so HAMi's variables must not lead away from it. */
static bool keeps_machines_directory(const struct site *site)
{
    return site->file.exists &&
           (access(ADMINISTRATORS_DIRECTORY, F_OK) == 0 || access(COMMON_DIRECTORY, F_OK) == 0);
}

const char *site_state_dir(const struct site *site, const char *chosen)
{
    if (site->share.state_dir[0])
        return site->share.state_dir;
    if (site->file.state_dir[0])
        return site->file.state_dir;
    if (chosen && !has_file(site))
        return chosen;
    return site->share_is_hami && !keeps_machines_directory(site) ? hami_state_dir() : NULL;
}

void site_warn_of_state_dir(const struct site *site, const char *directory)
{
    const char *variable = getenv(VARIABLE_STATE_DIR);
    if (variable && has_file(site) && strcmp(variable, directory) != 0)
        log_line(LOG_WARN, VARIABLE_STATE_DIR " is ignored: under %s the state directory is %s",
                 file_of(site), directory);
}

void site_mend_advice(const struct site *site, struct error *error)
{
    char *advice = strrchr(error->text, ';');
    if (advice && strstr(advice, "set " VARIABLE_STATE_DIR) && has_file(site))
        (void)snprintf(advice, sizeof error->text - (size_t)(advice - error->text),
                       "; ask the administrator, as %s fixes the state directory", file_of(site));
}

void site_explain_share(const struct site *site, struct error *error)
{
    struct error cause = *error;
    if (site->share_is_hami && strstr(cause.text, site->share.name))
        fail(error, "%s (HAMi's variable %s puts this process in that share)", cause.text,
             site->hami.variable.text);
}

static uint32_t within(uint32_t ppm, uint32_t cap_ppm)
{
    return cap_ppm && cap_ppm < ppm ? cap_ppm : ppm;
}

/* A share stands in for the defaults, but not for a ceiling on SMs, which only a limit keeps. */
struct limits site_defaults(const struct site *site, const struct limits *asked)
{
    const struct limits *ceilings = &site_ceilings(site)->limits;
    struct limits defaults = site->file.allowance.of[CLAUSE_DEFAULT].limits;
    if (site->has_share)
        defaults = (struct limits){.sms_count = ceilings->sms_count, .sms_ppm = ceilings->sms_ppm};
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        if (limit_is_set(&limit_options[i], asked))
            limit_options[i].copy(&defaults, &(struct limits){0});
    }
    if (defaults.compute_ppm && defaults.compute_ppm < asked->guarantee_ppm)
        defaults.compute_ppm = asked->guarantee_ppm;
    defaults.guarantee_ppm = within(within(defaults.guarantee_ppm, ceilings->compute_ppm),
                                    asked->compute_ppm ? asked->compute_ppm : defaults.compute_ppm);
    return defaults;
}

struct limits site_most_in_share(const struct limits *share)
{
    return limits_spelt_out(share);
}

static void lower(struct limits *limits, size_t limit, const struct limits *most,
                  const char *source, struct error *note)
{
    const struct limit_option *option = &limit_options[limit];
    if (!limit_exceeds(limit, limits, most))
        return;
    struct error before = *note;
    fail(note, "%s%s%s: %s is lowered to %s (%s)", before.text, before.text[0] ? "; " : "",
         option->variable, limit_format(option, limits).text, limit_describe(option, most).text,
         source);
    option->copy(limits, most);
}

struct limits site_fit(const struct site *site, const struct limits *share,
                       const struct limits *variables, struct error *note)
{
    const struct clauses *ceilings = site_ceilings(site);
    struct limits most = site_most_in_share(share);
    struct limits limits = *variables;
    note->text[0] = '\0';
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        /* A tenant's SMs are taken from among its share's, in whatever unit they are asked for. */
        if (site->has_share && (i != LIMIT_SMS || !limits.sms_ppm == !most.sms_ppm))
            lower(&limits, i, &most, site_share_source(site), note);
        if (clause_holds(ceilings, i))
            lower(&limits, i, &ceilings->limits, site_cite(site, CLAUSE_CEILING, i).text, note);
    }
    if (ceilings->limits.compute_ppm)
        lower(&limits, LIMIT_GUARANTEE,
              &(struct limits){.guarantee_ppm = ceilings->limits.compute_ppm},
              site_cite(site, CLAUSE_CEILING, LIMIT_COMPUTE).text, note);

    struct limits defaults = site_defaults(site, &limits);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        if (limit_is_set(&limit_options[i], &defaults))
            limit_options[i].copy(&limits, &defaults);
    }
    return limits;
}

struct citation site_cite(const struct site *site, enum clause_kind kind, size_t limit)
{
    struct citation citation;
    unsigned line = site->file.allowance.of[kind].lines[limit];
    if (!line || line == site_ceilings(site)->lines[limit]) {
        kind = CLAUSE_CEILING;
        line = site_ceilings(site)->lines[limit];
    }
    (void)snprintf(citation.text, sizeof citation.text, "%s, " LIMITS_FILE_PATH ":%u",
                   clause_key(kind, limit).text, line);
    return citation;
}
