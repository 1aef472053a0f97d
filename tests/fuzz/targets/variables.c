/* An environment, with a variable on each line: ours, a batch job's share, and HAMi's. */
#include "config/config.h"
#include "config/hami/hami.h"
#include "config/options.h"
#include "config/share.h"
#include "fuzz.h"

#include <stdio.h>
#include <unistd.h>

enum {
    MOST_VARIABLES = 32
};

static void try_own(void)
{
    struct config config;
    struct error error = {""};
    if (!fuzz_verdict(config_from_environment(&config, &error), &error, "_"))
        return;
    fuzz_expect_limits(&config.limits);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        EXPECT(limit_is_set(&limit_options[i], &config.limits) ==
               (getenv(limit_options[i].variable) != NULL));
    EXPECT(!config.limits.compute_ppm || config.limits.guarantee_ppm <= config.limits.compute_ppm);
    EXPECT(config.log_level <= LOG_DEBUG && (!config.state_dir || config.state_dir[0] == '/'));
}

static void try_hami(void)
{
    struct hami hami;
    struct error error = {""};
    char name[TENANT_NAME_BYTES];
    if (!fuzz_verdict(hami_read(&hami, &error), &error, "_"))
        return;
    EXPECT(config_parse_name("name", hami.name, name, &error));
    EXPECT(hami.listed_count <= HAMI_MOST_CARDS);
    fuzz_expect_limits(&hami.limits);
    for (int index = -1; index <= HAMI_MOST_CARDS; index++) {
        struct card_limits card = hami_card_limits(&hami, index);
        EXPECT(card.compute_ppm < WHOLE_PPM && card.memory_bytes <= INT64_MAX);
        EXPECT(!hami.limits.memory_bytes || card.memory_bytes < hami.limits.memory_bytes);
    }
}

static void try_job_share(void)
{
    const char *text = getenv(VARIABLE_JOB_SHARE);
    struct share share;
    struct share again;
    struct error error = {""};
    if (!fuzz_verdict(share_read_variable(&share, &error), &error, VARIABLE_JOB_SHARE) || !text)
        return;
    fuzz_expect_limits(&share.limits);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++) {
        char word[32];
        (void)snprintf(word, sizeof word, " %s=", limit_key(&limit_options[i]));
        EXPECT(!strstr(text, word) || limit_is_set(&limit_options[i], &share.limits));
    }
    char entry[sizeof VARIABLE_JOB_SHARE + sizeof(struct share_text)];
    (void)snprintf(entry, sizeof entry, VARIABLE_JOB_SHARE "=%s",
                   share_format_variable(&share).text);
    char **before = environ;
    environ = (char *[]){entry, NULL};
    bool read = share_read_variable(&again, &error);
    environ = before;
    EXPECT(read && limits_equal(&share.limits, &again.limits));
    EXPECT(strcmp(share.name, again.name) == 0 && strcmp(share.job, again.job) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = fuzz_text(data, bytes);
    char *entries[MOST_VARIABLES + 2] = {NULL};
    size_t count = 0;
    for (char *rest = text; rest && count < MOST_VARIABLES;)
        entries[count++] = strsep(&rest, "\n");
    /* With this there is always a tenant, and no other process's environment is looked at. */
    entries[count] = "CUDA_TASK_PRIORITY=1";
    char **real = environ;
    environ = entries;
    try_own();
    try_hami();
    try_job_share();
    environ = real;
    free(text);
    return 0;
}
