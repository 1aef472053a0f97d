#include "cli/commands.h"
#include "cli/plugin/node.h"
#include "config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_help(void)
{
    puts("Usage: tranche device-plugin [OPTIONS]\n"
         "\n"
         "Offer this node's GPU memory to Kubernetes, in units. A container gets its units\n"
         "from one card, as its quota, with the same part of the card's GPU time guaranteed.\n"
         "\n"
         "Options:\n"
         "  --resource NAME            what pods ask for (tranche.dev/gpu-memory)\n"
         "  --unit SIZE                the memory in one unit (1G)\n"
         "  --cap                      make each guarantee a cap too\n"
         "  --least SIZE               refuse smaller shares, which hold no context (640M)\n"
         "  --reserve SIZE             keep this much of each card back (0)\n"
         "  --gpu LIST                 the GPUs to offer, by index or UUID (all)\n"
         "  --placement pack|spread    take the fullest card with room, or the emptiest (pack)\n"
         "  --device-list-strategy LIST\n"
         "                             how a container gets its card: envvar (default),\n"
         "                             volume-mounts, cdi-cri, cdi-annotations,\n"
         "                             device-nodes or cuda-envvar\n"
         "  --cdi-kind KIND            of the cards' CDI devices (nvidia.com/gpu)\n"
         "  --ignore-xids LIST         XIDs that leave a card healthy, besides programs' own\n"
         "  --interval TIME            between looks at the cards and the pods (5s)\n"
         "  --plugin-dir DIR           the kubelet's (/var/lib/kubelet/device-plugins)\n"
         "  --pod-resources-socket PATH\n"
         "                             (/var/lib/kubelet/pod-resources/kubelet.sock)\n"
         "  --stage-dir DIR            for the files that containers mount, at the same path\n"
         "                             as on the host (/var/lib/tranche/device-plugin)\n"
         "  --state-dir DIR            the tenants' records, likewise (/run/tranche)\n"
         "  -h, --help                 show this help\n"
         "\n"
         "Examples:\n"
         "  tranche device-plugin\n"
         "  tranche device-plugin --unit 256M --cap --gpu 0,1\n"
         "  tranche device-plugin --device-list-strategy cdi-cri");
}

static int plugin_main(int argc, char **argv, struct error *error)
{
    struct plugin_settings settings;
    if (!plugin_settings_read(&settings, argc, argv, error))
        return EXIT_OWN_FAILURE;
    if (settings.help) {
        print_help();
        return EXIT_SUCCESS;
    }
    bool driver_is_stuck = false;
    bool served = config_apply_log_level(error) && node_serve(&settings, &driver_is_stuck, error);
    int code = served ? EXIT_SUCCESS : EXIT_OWN_FAILURE;
    /* The driver's exit handlers may wait for the call that is stuck. */
    if (driver_is_stuck)
        _exit(command_finish(code, error));
    return code;
}

const struct command command_device_plugin = {
    "device-plugin", "offer shares of the GPUs to Kubernetes", print_help, plugin_main};
