#include "cli/slurm/step.h"

#include "cli/slurm/reply.h"
#include "cluster/slurm/words.h"
#include "config/allowance.h"
#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE_STEP "TRANCHE_JOB_STEP"

/* VARIABLE=VALUE, with spaces between. */
struct exported {
    char text[256];
};

static void forget(const char *exported, const char *variable)
{
    char key[32];
    (void)snprintf(key, sizeof key, "%s=", variable);
    struct span ours = words_field(span_of(exported), key);
    const char *value = getenv(variable);
    if (ours.at && value && span_equals(ours, span_of(value)))
        reply_unset(variable);
}

void step_forget(void)
{
    const char *exported = getenv(VARIABLE_STEP);
    if (!exported)
        return;
    forget(exported, VARIABLE_NAME);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        forget(exported, limit_options[i].variable);
    reply_unset(VARIABLE_STEP);
}

static bool export_noted(struct exported *exported, const char *variable, const char *value,
                         struct error *error)
{
    size_t used = strlen(exported->text);
    (void)snprintf(exported->text + used, sizeof exported->text - used, "%s%s=%s", used ? " " : "",
                   variable, value);
    return reply_export(variable, value, error);
}

/* A variable that cannot be read stays too, for the library to refuse. */
static bool is_settled(size_t limit, const struct limits *most, struct limits *brought)
{
    const char *text = getenv(limit_options[limit].variable);
    struct error ignored;
    return text &&
           (!limit_options[limit].parse(text, brought, &ignored) ||
            !limit_is_set(&limit_options[limit], most) || !limit_exceeds(limit, brought, most));
}

bool step_export(uint32_t step, const struct limits *limits, struct error *error)
{
    struct exported exported = {""};
    struct limits most = *limits;
    struct limits brought = {0};
    char name[TENANT_NAME_BYTES];
    (void)snprintf(name, sizeof name, "step-%u", step);
    bool done = export_noted(&exported, VARIABLE_NAME, name, error);
    for (size_t i = 0; done && i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        if (i == LIMIT_GUARANTEE && brought.compute_ppm)
            most.guarantee_ppm = (uint32_t)min_u64(most.guarantee_ppm, brought.compute_ppm);
        if (!is_settled(i, &most, &brought) && limit_is_set(option, &most))
            done =
                export_noted(&exported, option->variable, limit_format(option, &most).text, error);
    }
    return done && reply_export(VARIABLE_STEP, exported.text, error);
}
