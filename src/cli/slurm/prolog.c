#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/run/library.h"
#include "cli/slurm/holder.h"
#include "cli/slurm/reply.h"
#include "cli/slurm/step.h"
#include "cluster/slurm/portion.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FLAG_CAP = FLAG_FIRST_OWN,
    FLAG_SHARDS,
    FLAG_SCONTROL
};

struct request {
    bool help;
    bool cap;
    uint32_t shards_per_gpu; /* 0 when not given */
    const char *scontrol;
};

static void print_help(void)
{
    puts("Usage: tranche slurm-prolog [--cap] [--shards-per-gpu N] [--scontrol PATH]\n"
         "\n"
         "Hold Slurm's jobs to their shards. As the TaskProlog, it makes a job one tenant\n"
         "on each node: 3 of a GPU's 8 shards get 37.5% of its memory, and a guarantee of\n"
         "37.5% of its time. Jobs with whole GPUs, or none, are left alone. If the limits\n"
         "cannot be set, the task fails with the reason on its standard output.\n"
         "\n"
         "Slurm gives a TaskProlog no arguments, so tranche runs this command by itself\n"
         "when Slurm starts it as one. Its settings are then those in the [slurm] section\n"
         "of " LIMITS_FILE_PATH ": cap and shards-per-gpu.\n"
         "\n"
         "Options:\n"
         "  --cap               also cap the job at its share of time, even on an idle GPU\n"
         "  --shards-per-gpu N  each GPU's shards, in place of Slurm's count\n"
         "  --scontrol PATH     where scontrol is, if not in /usr/local/bin or /usr/bin\n"
         "  -h, --help          show this help\n"
         "\n"
         "Examples:\n"
         "  TaskProlog=/usr/local/bin/tranche               # in slurm.conf\n"
         "  exec /usr/local/bin/tranche slurm-prolog --cap  # last in a prolog of yours");
}

static bool read_request(struct request *request, int argc, char **argv, struct error *error)
{
    static const struct option flags[] = {{"cap", no_argument, NULL, FLAG_CAP},
                                          {"shards-per-gpu", required_argument, NULL, FLAG_SHARDS},
                                          {"scontrol", required_argument, NULL, FLAG_SCONTROL},
                                          {"help", no_argument, NULL, FLAG_HELP},
                                          {0}};
    const char *shards = NULL;
    for (int id; (id = flags_next(argc, argv, flags, error)) != FLAGS_END;) {
        if (id == FLAG_REFUSED ||
            (id == FLAG_SHARDS && !flags_keep_value("shards-per-gpu", optarg, &shards, error)) ||
            (id == FLAG_SCONTROL &&
             !flags_keep_value("scontrol", optarg, &request->scontrol, error)))
            return false;
        request->help |= id == FLAG_HELP;
        request->cap |= id == FLAG_CAP;
    }
    if (shards &&
        !limits_file_parse_shards("--shards-per-gpu", shards, &request->shards_per_gpu, error))
        return false;
    return optind == argc ||
           fail(error, "slurm-prolog takes no arguments, but got %s", quote(argv[optind]).text);
}

static struct limits limits_of(uint32_t ppm, bool cap)
{
    return (struct limits){.memory_ppm = ppm, .guarantee_ppm = ppm, .compute_ppm = cap ? ppm : 0};
}

/* A job inherits the variables of the job that submitted it. A step with no GPU keeps its own
 * job's. */
static void forget_other_job(const struct task *task)
{
    struct share share;
    struct error ignored;
    if (!share_read_variable(&share, &ignored) || strcmp(share.job, task->job) != 0)
        reply_unset(VARIABLE_JOB_SHARE);
}

static bool export_preload(struct error *error)
{
    struct library library;
    if (!library_find(&library, error) || !library_preload(library.path, error))
        return false;
    if (!library.knows_jobs)
        return fail(error, "%s is of an older release, without Slurm's jobs; " REINSTALL,
                    library.path);
    const char *preloads = getenv(VARIABLE_PRELOAD);
    return reply_export(VARIABLE_PRELOAD, preloads ? preloads : library.path, error);
}

/* Leaves the site as the job's CUDA programs will read it. */
static bool export_job(struct site *site, const struct task *task, const struct limits *limits,
                       struct error *error)
{
    struct share share = {.limits = *limits};
    (void)snprintf(share.name, sizeof share.name, "slurm-%s", task->job);
    (void)snprintf(share.job, sizeof share.job, "%s", task->job);
    if (!reply_export(VARIABLE_JOB_SHARE, share_format_variable(&share).text, error) ||
        !site_read(site, geteuid(), error))
        return false;
    return site->share.job[0] ||
           fail(error, SHARE_PATH " puts all of this node in one share, which cannot hold a job's; "
                                  "the administrator should remove one of the two");
}

static bool confine(const struct request *request, const struct task *task, struct error *error)
{
    struct limits_file file;
    struct portion portion;
    struct limits_query query = {.path = LIMITS_FILE_PATH, .trust = KEYFILE_ONLY_ROOT};
    if (!limits_file_read(&file, query, error))
        return false;
    uint32_t shards_per_gpu =
        request->shards_per_gpu ? request->shards_per_gpu : file.shards_per_gpu;
    if (!portion_find(&portion, task, request->scontrol, shards_per_gpu, error))
        return false;
    if (!portion.job_ppm)
        return true;

    struct site site;
    bool cap = request->cap || file.caps_shards;
    struct limits job = limits_of(portion.job_ppm, cap);
    if (!export_preload(error) || !export_job(&site, task, &job, error))
        return false;
    if (task->is_first && portion.notice.text[0])
        reply_print(portion.notice.text);

    struct error lowered;
    site_fit(&site, &job, &job, &lowered);
    if (task->is_first && lowered.text[0])
        reply_print(lowered.text);
    struct limits step = limits_of(portion.step_ppm, cap);
    step = site_fit(&site, &site.share.limits, &step, &lowered);
    return (!portion.step_ppm || step_export(task->step, &step, error)) &&
           (!task->is_first || !task->pid || holder_start(&site, task->pid, error));
}

static bool prepare_task(const struct request *request, struct error *error)
{
    struct task task;
    if (!task_read(&task, error))
        return false;
    step_forget();
    forget_other_job(&task);
    return !task.shards || confine(request, &task, error);
}

static int prolog_main(int argc, char **argv, struct error *error)
{
    struct request request = {0};
    bool understood = read_request(&request, argc, argv, error);
    if (understood && request.help) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (understood && prepare_task(&request, error))
        return EXIT_SUCCESS;
    /* Slurm drops what a prolog writes to stderr. */
    if (getenv("SLURM_JOB_ID"))
        reply_print(error->text);
    return EXIT_OWN_FAILURE;
}

/* The task inherits both variables, so they alone would also match a `tranche` typed in a job. */
bool started_as_task_prolog(void)
{
    const char *context = getenv("SLURM_SCRIPT_CONTEXT");
    const char *task_pid = getenv("SLURM_TASK_PID");
    struct stat out;
    struct stat err;
    return context && strcmp(context, "prolog_task") == 0 && task_pid &&
           strtol(task_pid, NULL, 10) == getppid() && getpgrp() == getpid() &&
           fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           S_ISFIFO(out.st_mode) && out.st_ino == err.st_ino;
}

const struct command command_slurm_prolog = {
    "slurm-prolog", "hold Slurm's jobs to their shards, as a TaskProlog", print_help, prolog_main};
