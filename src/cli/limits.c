#include "cli/commands.h"
#include "cli/flags.h"
#include "config/config.h"
#include "config/site.h"
#include "config/text.h"
#include "config/trust.h"
#include "ledger/ledger.h"
#include "report/label.h"
#include "report/table.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    FLAG_USER = FLAG_FIRST_OWN,
    FLAG_SHARE
};

struct question {
    const char *draft; /* NULL for the installed files */
    const char *user;
    bool is_share;
};

static void print_help(void)
{
    puts("Usage: tranche limits [FILE] [--user USER]\n"
         "       tranche limits --share FILE\n"
         "\n"
         "Check " LIMITS_FILE_PATH " and " SHARE_PATH ", and show the\n"
         "defaults and ceilings that apply to a user, each with its line. With FILE, do\n"
         "that for a draft, whoever owns it.\n"
         "\n"
         "A mistake is given with its line and cause, and the exit code is then 125.\n"
         "\n"
         "Options:\n"
         "  --user NAME|UID   whose limits to show; by default your own\n"
         "  --share           FILE is a share file\n"
         "  -h, --help        show this help\n"
         "\n"
         "Examples:\n"
         "  tranche limits\n"
         "  tranche limits --user trainee\n"
         "  tranche limits new.conf && sudo install -m 644 new.conf " LIMITS_FILE_PATH);
}

static struct label cell_of(const struct clauses *clauses, size_t limit)
{
    struct label cell = {""};
    if (clauses->lines[limit])
        (void)snprintf(cell.text, sizeof cell.text, "%s (line %u)",
                       clause_value(clauses, limit).text, clauses->lines[limit]);
    return cell;
}

static bool print_allowance(const struct limits_file *file, const char *path, uid_t uid,
                            struct error *error)
{
    struct table table = {.columns = 3, .key_columns = 1};
    table_add(&table, (const char *[]){"LIMIT", "DEFAULT", "CEILING"});
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        table_add(&table, (const char *[]){limit_key(&limit_options[i]),
                                           cell_of(&file->allowance.of[CLAUSE_DEFAULT], i).text,
                                           cell_of(&file->allowance.of[CLAUSE_CEILING], i).text});
    printf("%s is in order. For %s:\n\n", quote(path).text, label_of_user(uid).text);
    if (!table_finish(&table, stdout))
        return fail(error, "out of memory while drawing a table");
    putchar('\n');
    if (file->shards_per_gpu)
        printf("Slurm's shards for each GPU: %u\n", file->shards_per_gpu);
    if (file->caps_shards)
        puts("Slurm's jobs are capped at their shards");
    return true;
}

static void print_share(const struct share *share, const char *path)
{
    printf("%s is in order. All that see it belong to tenant %s:\n\n", quote(path).text,
           quote(share->name).text);
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        printf("%-11s%s\n", limit_key(&limit_options[i]),
               limit_describe(&limit_options[i], &share->limits).text);
    printf("%-11s%s\n", "gpu", share->gpu.text[0] ? share->gpu.text : "any");
    putchar('\n');
}

static bool read_limits(struct limits_file *file, const struct question *question, uid_t *uid,
                        struct error *error)
{
    bool found = true;
    if (question->user && !person_find(question->user, uid, &found, error))
        return false;
    if (!found)
        return fail(error, "--user: the system knows no user %s; give a name or a uid",
                    quote(question->user).text);
    struct person person = {.uid = *uid};
    struct limits_query query = {LIMITS_FILE_PATH, KEYFILE_ONLY_ROOT, &person, true};
    if (question->draft)
        query = (struct limits_query){question->draft, KEYFILE_ANYONE, &person, true};
    bool read = limits_file_read(file, query, error);
    person_free(&person);
    return read;
}

static bool answer(const struct question *question, struct error *error)
{
    struct site site = {0};
    const char *draft = question->draft;
    const char *share_path = draft ? draft : SHARE_PATH;
    uid_t uid = trust_uid_for(LIMITS_FILE_PATH, geteuid());
    if ((!question->is_share && !read_limits(&site.file, question, &uid, error)) ||
        ((question->is_share || !draft) &&
         !share_read(&site.share, share_path, draft ? KEYFILE_ANYONE : KEYFILE_ONLY_ROOT, error)))
        return false;
    if (!draft && !site.share.name[0] && !share_read_variable(&site.share, error))
        return false;
    site.has_share = site.share.name[0];
    if (!draft && !site_read_hami(&site, error))
        return false;
    if (!site.has_share && !site.file.exists) {
        if (draft)
            return fail(error, "there is no file %s", quote(draft).text);
        puts("Neither " LIMITS_FILE_PATH " nor " SHARE_PATH " exists, so nothing is imposed.");
        return true;
    }
    if (site.file.exists &&
        !print_allowance(&site.file, draft ? draft : LIMITS_FILE_PATH, uid, error))
        return false;
    if (site.has_share && !site.share_is_hami)
        print_share(&site.share, draft ? draft : share_source(&site.share));
    if (site.hami.name[0])
        printf("HAMi's variables, such as %s, hold this process in tenant %s; 'tranche status' "
               "shows its limits while it runs.\n\n",
               site.hami.variable.text, quote(site.share.name).text);
    printf("State directory: %s\n", quote(ledger_directory(site_state_dir(&site, NULL))).text);
    return true;
}

/* Returns the last flag's id, which is FLAGS_END if all is well. */
static int read_question(struct question *question, int argc, char **argv, struct error *error)
{
    static const struct option flags[] = {{"user", required_argument, NULL, FLAG_USER},
                                          {"share", no_argument, NULL, FLAG_SHARE},
                                          {"help", no_argument, NULL, FLAG_HELP},
                                          {0}};
    while (optind < argc) {
        int id = flags_next(argc, argv, flags, error);
        if (id == FLAG_REFUSED || id == FLAG_HELP)
            return id;
        if (id == FLAG_USER) {
            question->user = optarg;
        } else if (id == FLAG_SHARE) {
            question->is_share = true;
        } else if (optind < argc && question->draft) {
            fail(error, "limits takes one file, but also got %s", quote(argv[optind]).text);
            return FLAG_REFUSED;
        } else if (optind < argc) {
            question->draft = argv[optind++];
        }
    }
    if (!question->is_share || (question->draft && !question->user))
        return FLAGS_END;
    fail(error, "--share takes a file and no --user, as in 'tranche limits --share share.conf'");
    return FLAG_REFUSED;
}

static int limits_main(int argc, char **argv, struct error *error)
{
    struct question question = {0};
    int id = read_question(&question, argc, argv, error);
    if (id == FLAG_HELP) {
        print_help();
        return EXIT_SUCCESS;
    }
    bool answered = id == FLAGS_END && config_apply_log_level(error) && answer(&question, error);
    return answered ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
}

const struct command command_limits = {
    "limits", "check the administrator's limits, and show a user's", print_help, limits_main};
