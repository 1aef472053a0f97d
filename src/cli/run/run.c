#include "base/clock.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/concurrent/service.h"
#include "cli/concurrent/supervisor/supervisor.h"
#include "cli/limit_flags.h"
#include "cli/program.h"
#include "cli/run/admission.h"
#include "cli/run/container.h"
#include "cli/run/headroom.h"
#include "cli/run/library.h"
#include "cli/run/preloadable.h"
#include "cli/run/tenancy.h"
#include "report/render.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct run {
    struct request request;
    struct library library;
    char program[PATH_MAX];
    struct gpu_choice gpus;
    struct tenancy tenancy;
    struct home mps; /* open while the tenant is concurrent */
};

static void print_help(void)
{
    puts("Usage: tranche run [LIMITS] [OPTIONS] -- CMD [ARG...]\n"
         "\n"
         "Run CMD as a tenant: it and every process it starts share one set of limits.\n"
         "\n"
         "Limits:");
    limit_flags_print_help(true);
    puts("\n"
         "Options:\n"
         "  --name NAME       name the tenant, or join the running tenant of that name\n"
         "  --gpu LIST        show CMD only these GPUs: indices or UUIDs, with commas;\n"
         "                    a MIG instance is CARD:INSTANCE, such as 0:1, or its UUID\n"
         "  --gpu auto        pick one visible GPU: the fullest that the quota fits on,\n"
         "                    or with no quota the one with most memory to spare\n"
         "  --wait            queue until the quota, guarantee and SMs fit\n"
         "  --oversubscribe   start even if they do not fit\n"
         "  --concurrent      run at the same moment as your other concurrent tenants,\n"
         "                    under an MPS daemon that is started and stopped for you;\n"
         "                    not with --guarantee or --priority\n"
         "  --report          at the end, print GPU time, time throttled, memory,\n"
         "                    failed launches and attribute calls saved\n"
         "  -h, --help        show this help\n"
         "\n"
         "A quota is refused if the GPU cannot keep it beside those already promised, and\n"
         "a guarantee if it is above the cap or takes the GPU's guarantees past 100%.\n"
         "--sms is rounded to whole groups of SMs, and refused if too few are free.\n"
         "Without --concurrent, processes still take turns, each on its own SMs.\n"
         "A nested run may only tighten the limits that are set around it. An unset\n"
         "priority is no limit, so it allows --priority high; --priority normal does not.\n"
         "/etc/tranche/limits.conf may set defaults and ceilings; see 'tranche limits'.\n"
         "Sizes are binary: 4G, 4GB, 4GiB and 4096M are equal.\n"
         "The exit code is CMD's own, or 125 if Tranche fails, 126 if CMD cannot be run,\n"
         "and 127 if CMD is not found.\n"
         "\n"
         "Examples:\n"
         "  tranche run --memory 8G --compute 33% -- python train.py\n"
         "  tranche run --memory 25% --gpu 0,1 --report -- torchrun train.py\n"
         "  tranche run --memory 40G --gpu auto --wait -- python sweep.py\n"
         "  tranche run --guarantee 25% --priority high -- python serve.py\n"
         "  tranche run --sms 50% --concurrent -- python serve.py\n"
         "  tranche run --name lab --compute 50 -- jupyter lab\n"
         "  tranche run --name lab -- python eval.py     # shares lab's 50%");
}

static bool prepare_mps(struct run *run, struct error *error)
{
    const struct tenancy *tenancy = &run->tenancy;
    struct limits limits = tenancy_new_limits(tenancy, &run->request);
    bool inherits = tenancy->outer_count && ledger_spec(&tenancy->outer[0]).concurrent;
    return !(run->request.concurrent || inherits) || service_prepare(&run->mps, &limits, error);
}

/* A run that joins by name learns only now that it is concurrent. */
static bool enter_mps(struct run *run, struct error *error)
{
    struct tenant_spec spec = ledger_spec(&run->tenancy.own);
    run->mps.state_dir = run->request.state_dir;
    return !spec.concurrent ||
           service_enter(&run->mps, &spec.limits, run->request.gpu_list != NULL, error);
}

static bool check_library(const struct run *run, struct error *error)
{
    struct tenant_spec spec = ledger_spec(&run->tenancy.own);
    return !(limits_have_sms(&spec.limits) || spec.concurrent) ||
           library_check_space(&run->library, error);
}

static void leave(struct run *run)
{
    tenancy_leave(&run->tenancy);
    service_leave(&run->mps);
}

static bool enter(struct run *run, struct error *error)
{
    struct request *request = &run->request;
    return tenancy_find_enclosing(&run->tenancy, request, error) &&
           headroom_check_request(request, &run->tenancy, error) && prepare_mps(run, error) &&
           gpus_choose(&run->gpus, request->gpu_list, run->tenancy.outer_count > 0, error) &&
           headroom_check_quota(request, &run->tenancy, &run->gpus, error) &&
           container_check_tighter(request, &run->gpus, error) &&
           admission_enter(&run->tenancy, request, &run->gpus, error) &&
           check_library(run, error) && tenancy_export(&run->tenancy, error) &&
           library_preload(run->library.path, error) &&
           (!request->gpu_list || gpus_export(&run->gpus, error)) && enter_mps(run, error);
}

/* A failure here is shown, and does not replace the command's exit status. */
static void print_report(const struct run *run, int64_t elapsed_ns)
{
    const struct ledger *ledger = &run->tenancy.own;
    struct snapshot snapshot;
    struct error error;
    if (snapshot_of_tenant(&snapshot, &run->gpus.machine, ledger, &error))
        render_summary(&snapshot, ledger->created ? elapsed_ns : 0);
    else
        log_line(LOG_ERROR, "no report: %s", error.text);
    snapshot_free(&snapshot);
}

static int run_and_stay(struct run *run, struct error *error)
{
    char **command = run->request.command;
    struct child child;
    int64_t start_ns = clock_now_ns();
    bool ended =
        run->mps.is_open
            ? supervise(&child, run->program, command, &run->mps, &run->tenancy.own, error)
            : child_start(&child, run->program, command, error) && child_wait(&child, error);
    if (!ended)
        return EXIT_OWN_FAILURE;
    if (child.exec_errno)
        return program_failure(command[0], child.exec_errno, error);
    if (run->request.report)
        print_report(run, clock_now_ns() - start_ns);
    leave(run);
    return child_mirror(child.wait_status);
}

static int launch(struct run *run, struct error *error)
{
    char **command = run->request.command;
    if (!library_find(&run->library, error))
        return EXIT_OWN_FAILURE;
    int error_number = program_find(command[0], run->program);
    if (error_number)
        return program_failure(command[0], error_number, error);
    if (!preloadable_check(run->program, command, error) || !enter(run, error))
        return EXIT_OWN_FAILURE;
    if (run->request.report || run->mps.is_open)
        return run_and_stay(run, error);

    /* The path has a slash, so this searches nothing; it gives a script with no "#!" to sh. */
    execvp(run->program, command);
    return program_failure(command[0], errno, error);
}

static int run_main(int argc, char **argv, struct error *error)
{
    struct run run = {0};
    if (!request_read(&run.request, argc, argv, error))
        return EXIT_OWN_FAILURE;
    if (run.request.help) {
        print_help();
        return EXIT_SUCCESS;
    }
    int code = launch(&run, error);
    site_mend_advice(&run.request.site, error);
    site_explain_share(&run.request.site, error);
    leave(&run);
    return code;
}

const struct command command_run = {"run", "run a command with limits on GPU memory, time and SMs",
                                    print_help, run_main};
