#include "cli/cdi/request.h"

#include "cli/limit_flags.h"
#include "cluster/cdi/spec.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FLAG_OUTPUT = 'o',
    FLAG_NAME = FLAG_AFTER_LIMITS,
    FLAG_GPU,
    FLAG_DIR,
    FLAG_FIRST_ACTION /* plus an enum cdi_action */
};

struct words {
    const char *action; /* the flag's name, or NULL */
    const char *output;
    const char *directory;
};

static bool take_name(struct cdi_request *request, const char *name, struct error *error)
{
    if (request->name)
        return fail(error, "cdi takes one share's name, but got %s and %s",
                    quote(request->name).text, quote(name).text);
    request->name = name;
    return spec_check_name(name, error);
}

static bool apply(struct cdi_request *request, struct words *words,
                  const struct limit_flags *reader, int id, struct error *error)
{
    if (id == FLAG_OUTPUT)
        return flags_keep_value("output", optarg, &words->output, error);
    const struct limit_option *limit = limit_flags_option(reader);
    if (limit)
        return limit_parse(limit, limit->flag, reader->value, &request->limits, error);
    if (id == FLAG_NAME)
        return take_name(request, reader->value, error);
    if (id == FLAG_GPU) {
        request->gpu_list = reader->value;
    } else if (id == FLAG_DIR) {
        words->directory = reader->value;
    } else if (words->action && words->action != reader->flag->name) {
        return fail(error, "--%s and --%s do not go together; keep one", words->action,
                    reader->flag->name);
    } else {
        words->action = reader->flag->name;
        request->action = (enum cdi_action)(id - FLAG_FIRST_ACTION);
    }
    return true;
}

/* The name may stand anywhere among the flags. */
static bool read_words(struct cdi_request *request, struct words *words, int argc, char **argv,
                       struct error *error)
{
    struct limit_flags reader = {
        .flags = {
            [LIMIT_OPTION_COUNT] = {"name", required_argument, NULL, FLAG_NAME},
            {"gpu", required_argument, NULL, FLAG_GPU},
            {"output", required_argument, NULL, FLAG_OUTPUT},
            {"dir", required_argument, NULL, FLAG_DIR},
            {"args", no_argument, NULL, FLAG_FIRST_ACTION + CDI_ARGUMENTS},
            {"remove", no_argument, NULL, FLAG_FIRST_ACTION + CDI_REMOVE},
            {"list", no_argument, NULL, FLAG_FIRST_ACTION + CDI_LIST},
            {"refresh", no_argument, NULL, FLAG_FIRST_ACTION + CDI_REFRESH},
            {"help", no_argument, NULL, FLAG_HELP},
        }};
    for (bool past_flags = false; optind < argc && request->action != CDI_HELP;) {
        const char *word = argv[optind];
        int id = past_flags ? FLAGS_END : limit_flags_next(&reader, argc, argv, error);
        if (id == FLAG_HELP)
            request->action = CDI_HELP;
        else if (id == FLAGS_END && !past_flags && strcmp(word, "--") == 0)
            past_flags = true;
        else if (id == FLAG_REFUSED ||
                 !(id == FLAGS_END ? take_name(request, argv[optind++], error)
                                   : apply(request, words, &reader, id, error)))
            return false;
    }
    return true;
}

static bool check_words(const struct cdi_request *request, const struct words *words,
                        struct error *error)
{
    bool defines = request->action == CDI_DEFINE || request->action == CDI_ARGUMENTS;
    bool needs_name = defines || request->action == CDI_REMOVE;
    if (needs_name && !request->name)
        return fail(error, "cdi needs a share's name, as in 'tranche cdi half --memory 50%%'; "
                           "'tranche cdi --list' lists the shares");
    if (!needs_name && request->name)
        return fail(error, "--%s is for all shares; leave out %s", words->action,
                    quote(request->name).text);
    if (!defines && (limits_any(&request->limits) || request->gpu_list))
        return fail(error, "--%s takes no limits and no --gpu; leave them out", words->action);
    if (request->gpu_list && span_is(span_trim(span_of(request->gpu_list)), "auto"))
        return fail(error, "--gpu: a share outlasts the moment that auto would choose by; give an "
                           "index or a UUID");
    struct span output = span_of(words->output ? words->output : ".json");
    if (span_is(output, "-"))
        return request->action == CDI_DEFINE ||
               fail(error, "-o - prints a new spec, and does not go with --%s", words->action);
    const char *suffix = strrchr(output.at, '.');
    /* JSON is YAML too. */
    return (suffix && (strcmp(suffix, ".json") == 0 || strcmp(suffix, ".yaml") == 0)) ||
           fail(error,
                "-o: container engines would pass over %s; give a file that ends in .json or .yaml",
                quote(output.at).text);
}

static bool join(char path[PATH_MAX], const char *base, const char *rest, struct error *error)
{
    if (snprintf(path, PATH_MAX, "%s%s%s", base, base[0] ? "/" : "", rest) >= PATH_MAX)
        return fail(error, "%s is too long for a path", quote(rest).text);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    return true;
}

static bool make_absolute(char path[PATH_MAX], const char *flag, const char *given,
                          struct error *error)
{
    char base[PATH_MAX] = "";
    if (!given[0])
        return fail(error, "%s is empty; give a path, or leave it out", flag);
    if (given[0] != '/' && !getcwd(base, sizeof base))
        return fail(error, "%s is relative, and the current directory cannot be read (%m)", flag);
    return join(path, base, given, error);
}

/* Root's is under `system`, and any other user's where the XDG variable says or under the home. */
struct usual_place {
    const char *flag;
    const char *system;
    const char *variable;
    const char *in_home;
    const char *rest;
};

static bool locate(char path[PATH_MAX], const char *given, const struct usual_place *usual,
                   struct error *error)
{
    const char *chosen = getenv(usual->variable);
    const char *home = getenv("HOME");
    char base[PATH_MAX];
    if (given)
        return make_absolute(path, usual->flag, given, error);
    if (geteuid() == 0)
        return join(path, usual->system, usual->rest, error);
    if (chosen && chosen[0] == '/')
        return join(path, chosen, usual->rest, error);
    if (!home || home[0] != '/')
        return fail(error, "HOME is not set to an absolute path; set it, or give %s", usual->flag);
    return join(base, home, usual->in_home, error) && join(path, base, usual->rest, error);
}

bool cdi_request_read(struct cdi_request *request, int argc, char **argv, struct error *error)
{
    static const struct usual_place spec = {"-o", "/etc", "XDG_CONFIG_HOME", ".config",
                                            "cdi/tranche.json"};
    static const struct usual_place stage = {"--dir", "/var/lib", "XDG_DATA_HOME", ".local/share",
                                             "tranche/cdi"};
    struct words words = {0};
    *request = (struct cdi_request){0};
    if (!read_words(request, &words, argc, argv, error))
        return false;
    if (request->action == CDI_HELP)
        return true;
    bool prints = words.output && strcmp(words.output, "-") == 0;
    return check_words(request, &words, error) &&
           locate(request->directory, words.directory, &stage, error) &&
           (prints || locate(request->spec_path, words.output, &spec, error));
}
