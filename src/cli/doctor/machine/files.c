/* The administrator's limits file and share file. */
#include "cli/doctor/machine/machine.h"
#include "cli/sentence.h"
#include "config/text.h"

#include <stdio.h>
#include <unistd.h>

#define SYSTEM_PRELOAD "/etc/ld.so.preload"

static bool is_preloaded_everywhere(void)
{
    char line[PATH_MAX];
    bool listed = false;
    FILE *file = fopen(SYSTEM_PRELOAD, "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "#")] = '\0';
        listed |= strstr(line, "libtranche.so") || strstr(line, "libvgpu.so");
    }
    if (file)
        (void)fclose(file);
    return listed;
}

static void describe_limits(const struct site *site, struct error *detail)
{
    size_t count = 0;
    sentence_add(detail, LIMITS_FILE_PATH " gives you");
    for (enum clause_kind kind = 0; kind < CLAUSE_KIND_COUNT; kind++) {
        const struct clauses *clauses = &site->file.allowance.of[kind];
        for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
            if (clause_holds(clauses, i))
                sentence_add(detail, "%s %s %s", count++ ? "," : "", clause_key(kind, i).text,
                             clause_value(clauses, i).text);
        }
    }
    if (!count)
        sentence_add(detail, " no default and no ceiling");
}

static void describe_share(const struct site *site, struct error *detail)
{
    const struct share *share = &site->share;
    sentence_add(detail, "%s%s puts every process in tenant %s", detail->text[0] ? ", and " : "",
                 site_share_source(site), quote(share->name).text);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (limit_is_set(option, &share->limits))
            sentence_add(detail, ", %s %s", limit_key(option),
                         limit_format(option, &share->limits).text);
    }
}

void files_examine(struct checkup *checkup)
{
    struct finding *finding = &checkup->parts[PART_FILES];
    struct advice *advice = &finding->advice;
    const struct site *site = &checkup->site;
    struct error error;
    checkup->preloaded_everywhere = is_preloaded_everywhere();
    if (!site_read(&checkup->site, geteuid(), &error)) {
        *finding = (struct finding){HEALTH_PROBLEM, advice_of(&error)};
        return;
    }
    finding->health = HEALTH_OK;
    if (site->file.exists)
        describe_limits(site, &advice->detail);
    if (site->has_share)
        describe_share(site, &advice->detail);
    if (!advice->detail.text[0])
        sentence_add(&advice->detail, "there is no limits file and no share file in /etc/tranche");
    if (site_binds(site) && !site_share_is_variables(site) && !checkup->preloaded_everywhere) {
        finding->health = HEALTH_WARNING;
        sentence_add(&advice->detail, ". That holds only for programs that get the library");
        sentence_add(&advice->fix, "as root, add the library's path to " SYSTEM_PRELOAD);
    }
}
