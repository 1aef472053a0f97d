#include "cluster/slurm/portion.h"

#include "base/units.h"
#include "cluster/slurm/gres.h"
#include "cluster/slurm/scontrol.h"
#include "cluster/slurm/words.h"
#include "config/limits_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SETTING "shards-per-gpu in the [slurm] section of " LIMITS_FILE_PATH

/* An unset variable leaves the number alone. */
static bool read_number(const char *variable, uint32_t *number, struct error *error)
{
    const char *text = getenv(variable);
    struct span rest = span_of(text ? text : "");
    return !text || (words_take_number(&rest, number) && !rest.length) ||
           fail(error, "%s: %s is not a number as Slurm sets it", variable, quote(text).text);
}

/* A federation's job ids have ten digits. */
static bool is_job_id(const char *text)
{
    return text[0] && strlen(text) < JOB_ID_BYTES && !text[strspn(text, "0123456789")];
}

/* Slurm's own default is the host's name up to its first dot. */
static const char *node_name(void)
{
    static char host[HOST_NAME_MAX + 1];
    const char *given = getenv("SLURMD_NODENAME");
    if (given)
        return given;
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    return host;
}

bool task_read(struct task *task, struct error *error)
{
    *task = (struct task){.job = getenv("SLURM_JOB_ID"), .node = node_name()};
    if (!task->job)
        return fail(error, "SLURM_JOB_ID is not set; slurm-prolog is for Slurm to run, as the "
                           "TaskProlog in slurm.conf");
    if (!is_job_id(task->job))
        return fail(error, "SLURM_JOB_ID: %s is not a job's id", quote(task->job).text);

    /* The numbers of the batch and interactive steps lie just below 2^32. */
    struct error ignored;
    task->has_step = getenv("SLURM_STEP_ID") && read_number("SLURM_STEP_ID", &task->step, &ignored);
    uint32_t place = 0;
    uint32_t pid = 0;
    bool read = read_number("SLURM_SHARDS_ON_NODE", &task->shards, error) &&
                read_number("SLURM_LOCALID", &place, error) &&
                read_number("SLURM_TASK_PID", &pid, error);
    task->is_first = place == 0;
    task->pid = (int32_t)pid;
    return read;
}

/* slurmd sets SLURM_CONF, also where it got its configuration from the controller. */
static void locate_gres_conf(char path[PATH_MAX])
{
    const char *main_file = getenv("SLURM_CONF");
    if (!main_file || !strchr(main_file, '/'))
        main_file = "/etc/slurm/slurm.conf";
    int length = (int)(strrchr(main_file, '/') - main_file);
    (void)snprintf(path, PATH_MAX, "%.*s/gres.conf", length, main_file);
}

static bool find_total(struct held_gpu *gpu, const char *node, const char *scontrol,
                       struct error *error)
{
    char path[PATH_MAX];
    struct node_gres gres;
    struct error cause;
    locate_gres_conf(path);
    char *answer = scontrol_show(scontrol, "node", node, &cause);
    bool found = answer && gres_read_node(answer, &gres, &cause) &&
                 gres_conf_total(path, node, &gres, gpu->index, &gpu->total, &cause);
    free(answer);
    return found || fail(error, "%s; the administrator can set " SETTING, cause.text);
}

/* A step's variables count only its own shards, and Slurm leaves an inherited count in place for a
 * job of whole GPUs. So they are only the last resort. */
static bool find_holding(struct shard_holding *holding, const struct task *task,
                         const char *scontrol, uint32_t shards_per_gpu, struct error *notice,
                         struct error *error)
{
    struct error cause;
    char *answer = scontrol_show(scontrol, "job", task->job, &cause);
    bool found = answer && gres_read_job(answer, task->job, task->node, holding, &cause);
    free(answer);
    if (found)
        return true;
    if (!shards_per_gpu)
        return fail(error, "%s; to do without its answer, give --shards-per-gpu, or set " SETTING,
                    cause.text);
    *holding = (struct shard_holding){task->shards, 1, {{.shards = task->shards}}};
    fail(notice, "%s; this step's %u shards are taken for the job's", cause.text, task->shards);
    return true;
}

bool portion_find(struct portion *portion, const struct task *task, const char *scontrol,
                  uint32_t shards_per_gpu, struct error *error)
{
    struct shard_holding holding = {0};
    *portion = (struct portion){0};
    if (task->shards &&
        !find_holding(&holding, task, scontrol, shards_per_gpu, &portion->notice, error))
        return false;

    for (struct held_gpu *gpu = holding.gpus; gpu < holding.gpus + holding.gpu_count; gpu++) {
        gpu->total = shards_per_gpu ? shards_per_gpu : gpu->total;
        if (!gpu->total && !find_total(gpu, task->node, scontrol, error))
            return false;
        if (!gpu->total || gpu->shards > gpu->total)
            return fail(error,
                        "the job has %u shards of a GPU that has %u; the administrator "
                        "should check gres.conf, and " SETTING,
                        gpu->shards, gpu->total);
        uint32_t ppm = (uint32_t)max_u64((uint64_t)gpu->shards * WHOLE_PPM / gpu->total, 1);
        if (portion->job_ppm && ppm != portion->job_ppm)
            fail(&portion->notice, "the job's shards are spread unevenly, and the smallest share "
                                   "applies on each of its GPUs");
        if (!portion->job_ppm || ppm < portion->job_ppm)
            portion->job_ppm = ppm;
    }
    /* Over several GPUs, nothing says where a step's shards lie. */
    if (task->has_step && holding.gpu_count == 1 && task->shards < holding.shards)
        portion->step_ppm =
            (uint32_t)max_u64((uint64_t)task->shards * WHOLE_PPM / holding.gpus[0].total, 1);
    return true;
}
