#include "cli/commands.h"
#include "cli/exporter/notice.h"
#include "cli/exporter/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void print_help(void)
{
    puts("Usage: tranche exporter [OPTIONS]\n"
         "\n"
         "Serve the GPUs' and the tenants' metrics to Prometheus, at /metrics. It takes\n"
         "dcgm-exporter's flags, variables and counter files, and needs no DCGM. A flag\n"
         "that it cannot honour, such as --web-config-file, is refused.\n"
         "\n"
         "Options:\n"
         "  -a, --address ADDRESS      where to listen (:9400); port 0 takes a free one\n"
         "  -f, --collectors FILE      the fields to serve; dcgm-exporter's stock list is\n"
         "                             built in. Read again when it changes\n"
         "  -c, --collect-interval MS  between reads of the GPUs (30000); tenants are read\n"
         "                             at each scrape\n"
         "  -d, --devices f|g|i|g+i    show GPUs (g), MIG instances (i), or instances in\n"
         "                             place of their GPU (f); lists as in g:0,2-4 (f)\n"
         "  -n, --no-hostname          leave the host's name out\n"
         "  --hostname-label NAME      its label: Hostname (default) or hostname\n"
         "  -k, --kubernetes           add the labels pod, namespace and container\n"
         "  --pod-resources-kubelet-socket PATH\n"
         "                             where -k asks the kubelet, if not at\n"
         "                             /var/lib/kubelet/pod-resources/kubelet.sock\n"
         "  --nvidia-resource-names LIST\n"
         "                             resources that are GPUs, besides nvidia.com/gpu\n"
         "  -o, --use-old-namespace    label the GPUs' series uuid, not UUID, and pods\n"
         "                             pod_name, pod_namespace and container_name\n"
         "  --rbmn, --replace-blanks-in-model-name\n"
         "                             write dashes for the blanks in modelName\n"
         "  --hpc-job-mapping-dir DIR  take hpc_job labels from a file for each GPU\n"
         "  -x, --xid-count-window-size MS, --clock-events-count-window-size MS\n"
         "                             for the DCGM_EXP_*_COUNT fields (300000)\n"
         "  -r, --remote-hostengine-info HOST:PORT\n"
         "                             accepted for this machine; it never connects\n"
         "  --web-systemd-socket       listen on the socket that systemd passes\n"
         "  --log-format text|json     of the lines on stderr\n"
         "  --debug                    log each request\n"
         "  -v, --version              show the version\n"
         "  -h, --help                 show this help\n"
         "\n"
         "Examples:\n"
         "  tranche exporter -a 127.0.0.1:9400 -c 1000\n"
         "  tranche exporter -f my-counters.csv -d g:0,1\n"
         "  curl -s localhost:9400/metrics | grep ^tranche_tenant");
}

/* Each client takes a descriptor, and so does each tenant. */
static void allow_all_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int export(const struct settings *settings, struct error *error)
{
    allow_all_descriptors();
    /* Before NVML opens descriptors of its own. */
    int fd = settings->systemd_socket ? address_take_from_systemd(error) : -1;
    if (settings->systemd_socket && fd < 0)
        return EXIT_OWN_FAILURE;
    struct collector *collector = collector_open(settings, error);
    if (collector && fd < 0)
        fd = address_listen(&settings->address, error);
    bool served = collector && fd >= 0 && server_run(fd, collector, error);
    int code = served ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
    if (collector_close(collector))
        return code;
    /* The driver's exit handlers may wait for the call that is stuck. */
    _exit(command_finish(code, error));
}

static int exporter_main(int argc, char **argv, struct error *error)
{
    struct exporter_options options;
    struct settings settings;
    if (!exporter_options_read(&options, argc, argv, error))
        return EXIT_OWN_FAILURE;
    if (options.of[OPTION_HELP].on) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (options.of[OPTION_VERSION].on) {
        puts("tranche " TRANCHE_VERSION);
        return EXIT_SUCCESS;
    }
    return settings_from(&settings, &options, error) ? export(&settings, error) : EXIT_OWN_FAILURE;
}

const struct command command_exporter = {"exporter",
                                         "serve metrics to Prometheus, in place of dcgm-exporter",
                                         print_help, exporter_main};
