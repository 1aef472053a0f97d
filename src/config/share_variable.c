#include "config/share.h"

#include "config/config.h"
#include "config/options.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool take_word(struct share *share, char *word, struct error *error)
{
    char *value = strchr(word, '=');
    if (value)
        *value++ = '\0';
    if (value && strcmp(word, "name") == 0)
        return config_parse_name("name", value, share->name, error);
    if (value && strcmp(word, "job") == 0)
        return snprintf(share->job, sizeof share->job, "%s", value) < JOB_ID_BYTES ||
               fail(error, "the job's id is too long");
    for (size_t i = 0; value && i < LIMIT_OPTION_COUNT; i++) {
        if (strcmp(word, limit_key(&limit_options[i])) == 0)
            return limit_parse(&limit_options[i], word, value, &share->limits, error);
    }
    return fail(error, "%s is not the name, the job or a limit", quote(word).text);
}

static bool take_words(struct share *share, const char *text, struct error *error)
{
    char words[512];
    if (snprintf(words, sizeof words, "%s", text) >= (int)sizeof words)
        return fail(error, "it is too long");
    for (char *word = words, *rest = NULL; word && *word; word = rest) {
        rest = strchr(word, ' ');
        if (rest)
            *rest++ = '\0';
        if (!take_word(share, word, error))
            return false;
    }
    if (!share->name[0] || !share->job[0])
        return fail(error, "it lacks the name or the job");
    return limits_check_guarantee(share->limits.guarantee_ppm, "guarantee",
                                  share->limits.compute_ppm, "compute", error);
}

bool share_read_variable(struct share *share, struct error *error)
{
    const char *text = getenv(VARIABLE_JOB_SHARE);
    struct error cause;
    memset(share, 0, sizeof *share);
    return !text || take_words(share, text, &cause) ||
           fail(error, VARIABLE_JOB_SHARE ": %s; leave it as 'tranche slurm-prolog' set it",
                cause.text);
}

struct share_text share_format_variable(const struct share *share)
{
    struct share_text out;
    (void)snprintf(out.text, sizeof out.text, "name=%s job=%s", share->name, share->job);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        const struct limit_option *option = &limit_options[i];
        size_t used = strlen(out.text);
        if (limit_is_set(option, &share->limits))
            (void)snprintf(out.text + used, sizeof out.text - used, " %s=%s", limit_key(option),
                           limit_format(option, &share->limits).text);
    }
    return out;
}
