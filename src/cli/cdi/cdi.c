#include "base/clock.h"
#include "cli/cdi/listing.h"
#include "cli/cdi/shares.h"
#include "cli/commands.h"
#include "cli/limit_flags.h"
#include "cli/state_dir.h"
#include "cluster/files.h"
#include "config/config.h"
#include "ledger/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#define RETRY_NS (5 * MILLISECOND_NS)
#define PATIENCE_NS (20 * SECOND_NS)

static void print_help(void)
{
    puts("Usage: tranche cdi NAME [LIMITS] [--gpu LIST] [--args]\n"
         "       tranche cdi --list | --remove NAME | --refresh\n"
         "\n"
         "Define a share for containers, as the CDI device " SPEC_KIND "=NAME. All\n"
         "containers that are given it are one tenant, and no variable raises its limits.\n"
         "The GPU itself still comes from NVIDIA's device or --gpus. With no limits, NAME\n"
         "is a share that exists, and keeps them.\n"
         "\n"
         "Limits:");
    for (size_t i = 0; i < LIMIT_OPTION_COUNT; i++)
        limit_flags_print_option(&limit_options[i]);
    puts("\n"
         "Options:\n"
         "  --gpu LIST        show only these GPUs, by index or UUID (default: all that\n"
         "                    the container has)\n"
         "  --args            print -v and -e arguments, and write no spec\n"
         "  --name NAME       the same as NAME\n"
         "  --list            list the shares\n"
         "  --remove          remove the share; running containers keep it\n"
         "  --refresh         stage this release, and make the state directory if it is\n"
         "                    missing: for after an upgrade or a boot\n"
         "  -o, --output FILE the spec, or - to print one (default: /etc/cdi/tranche.json\n"
         "                    for root, else ~/.config/cdi/tranche.json)\n"
         "  --dir DIR         where the files to mount are kept (default: for root\n"
         "                    /var/lib/tranche/cdi, else ~/.local/share/tranche/cdi)\n"
         "  -h, --help        show this help\n"
         "\n"
         "Examples:\n"
         "  sudo tranche cdi half --memory 50% --compute 50%\n"
         "  podman run --device nvidia.com/gpu=0 --device " SPEC_KIND "=half IMAGE\n"
         "  docker run --gpus all $(tranche cdi small --memory 8G --args) IMAGE");
}

static bool make_spec_folder(const struct cdi_request *request, struct error *error)
{
    char copy[PATH_MAX];
    memcpy(copy, request->spec_path, sizeof copy);
    return request->action != CDI_DEFINE || !copy[0] ||
           files_make_directory(dirname(copy), 0755, error);
}

/* Two commands at once would lose one's share. Only its owner can open the file. -1 on failure. */
static int take_lock(const char *directory, struct error *error)
{
    char path[PATH_MAX + sizeof "/lock"];
    (void)snprintf(path, sizeof path, "%s/lock", directory);
    if (!files_make_directory(directory, 0755, error))
        return -1;
    int fd = file_open(path, O_RDWR | O_CREAT);
    for (int64_t waited_ns = 0; fd >= 0 && waited_ns < PATIENCE_NS; waited_ns += RETRY_NS) {
        if (file_lock(fd, 0, F_WRLCK))
            return fd;
        if (errno != EAGAIN && errno != EACCES)
            break;
        clock_sleep_ns(RETRY_NS);
    }
    if (fd >= 0 && errno == EAGAIN)
        fail(error, "another 'tranche cdi' is changing %s; try again when it has finished",
             directory);
    else
        fail(error, "cannot lock %s: %m; give --dir a directory of your own", path);
    if (fd >= 0)
        close(fd);
    return -1;
}

static bool act(struct cdi_job *job, struct error *error)
{
    switch (job->request->action) {
    case CDI_LIST:
        return cdi_list(&job->spec, &job->stage, error);
    case CDI_REMOVE:
        return shares_remove(job, error);
    case CDI_REFRESH:
        return shares_refresh(job, error);
    default:
        return make_spec_folder(job->request, error) && shares_define(job, error);
    }
}

static int cdi_main(int argc, char **argv, struct error *error)
{
    struct cdi_request request;
    char state_dir[PATH_MAX];
    if (!cdi_request_read(&request, argc, argv, error))
        return EXIT_OWN_FAILURE;
    if (request.action == CDI_HELP) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (!config_apply_log_level(error) || !state_dir_resolve(state_dir, error))
        return EXIT_OWN_FAILURE;

    struct cdi_job job = {&request, {request.directory, state_dir}, {0}};
    bool reads = request.action == CDI_LIST;
    int lock_fd = reads ? -1 : take_lock(request.directory, error);
    bool done = (reads || lock_fd >= 0) &&
                spec_open(&job.spec, request.spec_path[0] ? request.spec_path : NULL, error) &&
                act(&job, error);
    spec_close(&job.spec);
    if (lock_fd >= 0)
        close(lock_fd);
    return done ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
}

const struct command command_cdi = {"cdi", "define a share for Podman or Docker containers",
                                    print_help, cdi_main};
