#include "cli/plugin/settings.h"

#include "cli/admission/naming.h"
#include "cli/flags.h"
#include "cli/interval.h"
#include "cluster/kubelet/pods.h"
#include "config/config.h"
#include "config/quantity.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program's own mistakes, after which the card works on. */
#define APPLICATION_XIDS "13,31,43,45,68,109"

#define DNS_LABEL "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
#define QUALIFIED_NAME \
    "^" DNS_LABEL "(\\." DNS_LABEL ")*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$"

#define PLUGIN_FLAGS(X)                                            \
    X(RESOURCE, "resource", UNITS_DEFAULT_RESOURCE)                \
    X(UNIT, "unit", "1G")                                          \
    X(LEAST, "least", "640M")                                      \
    X(RESERVE, "reserve", "0")                                     \
    X(GPU, "gpu", "all")                                           \
    X(PLACEMENT, "placement", "pack")                              \
    X(STRATEGY, "device-list-strategy", "envvar")                  \
    X(CDI_KIND, "cdi-kind", "nvidia.com/gpu")                      \
    X(XIDS, "ignore-xids", "")                                     \
    X(INTERVAL, "interval", "5s")                                  \
    X(PLUGIN_DIR, "plugin-dir", "/var/lib/kubelet/device-plugins") \
    X(PODS_SOCKET, "pod-resources-socket", PODS_DEFAULT_SOCKET)    \
    X(STAGE_DIR, "stage-dir", "/var/lib/tranche/device-plugin")    \
    X(STATE_DIR, "state-dir", CONTAINER_STATE_DIR)

#define AS_ID(id, name, fallback) id,
#define AS_OPTION(id, name, fallback) {name, required_argument, NULL, FLAG_FIRST_OWN + id},
#define AS_FALLBACK(id, name, fallback) fallback,

enum {
    PLUGIN_FLAGS(AS_ID) VALUE_COUNT,
    FLAG_CAP = FLAG_FIRST_OWN + VALUE_COUNT
};

static const struct option FLAGS[] = {
    PLUGIN_FLAGS(AS_OPTION){"cap", no_argument, NULL, FLAG_CAP},
    {"help", no_argument, NULL, FLAG_HELP},
    {0},
};

static const char *const FALLBACKS[VALUE_COUNT] = {PLUGIN_FLAGS(AS_FALLBACK)};

static const char *const STRATEGIES[STRATEGY_COUNT] = {
    [STRATEGY_ENVVAR] = "envvar",
    [STRATEGY_VOLUME_MOUNTS] = "volume-mounts",
    [STRATEGY_CDI_CRI] = "cdi-cri",
    [STRATEGY_CDI_ANNOTATIONS] = "cdi-annotations",
    [STRATEGY_DEVICE_NODES] = "device-nodes",
    [STRATEGY_CUDA_ENVVAR] = "cuda-envvar",
};

static bool check_qualified(const char *const *values, int id, struct error *error)
{
    regex_t pattern;
    if (regcomp(&pattern, QUALIFIED_NAME, REG_EXTENDED | REG_NOSUB) != 0)
        return fail(error, "out of memory");
    bool valid =
        strlen(values[id]) < OFFER_KIND_BYTES && regexec(&pattern, values[id], 0, NULL, 0) == 0;
    regfree(&pattern);
    return valid || fail(error, "--%s %s is not a lower-case domain and a short name, such as %s",
                         FLAGS[id].name, quote(values[id]).text, FALLBACKS[id]);
}

static bool check_resource(const char *const *values, struct error *error)
{
    const char *name = values[RESOURCE];
    if (strstr(name, "kubernetes.io/") || strncmp(name, "requests.", strlen("requests.")) == 0)
        return fail(error, "--resource %s is in a domain that Kubernetes keeps; use your own",
                    quote(name).text);
    return check_qualified(values, RESOURCE, error);
}

static bool read_size(const char *const *values, int id, uint64_t *bytes, struct error *error)
{
    struct size size = {0};
    struct error cause;
    bool is_none = id != UNIT && span_is(span_trim(span_of(values[id])), "0");
    if (!is_none && !parse_size(values[id], &size, &cause)) {
        char *advice = strstr(cause.text, NO_LIMIT_ADVICE);
        return fail(error, "--%s %s %.*s", FLAGS[id].name, quote(values[id]).text,
                    (int)(advice ? (size_t)(advice - cause.text) : strlen(cause.text)), cause.text);
    }
    *bytes = size.bytes;
    return !size.ppm || fail(error, "--%s %s is a share of a card; give a size, such as 1G",
                             FLAGS[id].name, quote(values[id]).text);
}

static bool read_strategies(const char *list, bool *chosen, struct error *error)
{
    for (const char *rest = list; rest;) {
        struct span item = span_trim(naming_next_item(&rest));
        size_t i = 0;
        while (i < STRATEGY_COUNT && !span_is(item, STRATEGIES[i]))
            i++;
        if (i == STRATEGY_COUNT)
            return fail(error,
                        "--device-list-strategy %s is not a list of envvar, volume-mounts, "
                        "cdi-cri, cdi-annotations, device-nodes and cuda-envvar",
                        quote(list).text);
        chosen[i] = true;
    }
    return true;
}

static bool read_xids(const char *list, bool *ignored, struct error *error)
{
    for (const char *rest = list[0] ? list : NULL; rest;) {
        struct span item = span_trim(naming_next_item(&rest));
        char *end;
        unsigned long code = strtoul(item.at, &end, 10);
        if (!is_digit(item.at[0]) || end != item.at + item.length || code >= OFFER_XID_COUNT)
            return fail(error, "--ignore-xids %s is not a list of XIDs, such as 63,94",
                        quote(list).text);
        ignored[code] = true;
    }
    return true;
}

static bool read_placement(const char *text, bool *spreads, struct error *error)
{
    struct span word = span_trim(span_of(text));
    *spreads = span_is(word, "spread");
    return *spreads || span_is(word, "pack") ||
           fail(error, "--placement %s is neither pack nor spread", quote(text).text);
}

static bool check_absolute(const char *const *values, int id, struct error *error)
{
    return values[id][0] == '/' ||
           fail(error, "--%s %s is not an absolute path, which the container runtime needs",
                FLAGS[id].name, quote(values[id]).text);
}

/* Named for the resource, so that plugins for several can share a node. */
static bool name_sockets(struct plugin_settings *settings, const char *directory,
                         struct error *error)
{
    const char *name = strchr(settings->offer.resource, '/') + 1;
    if (!directory[0] || !settings->pods_socket[0])
        return fail(error, "--%s is empty; give a path, or leave it out",
                    FLAGS[directory[0] ? PODS_SOCKET : PLUGIN_DIR].name);
    if (snprintf(settings->own_socket, SOCKET_PATH_BYTES, "%s/tranche-%s.sock", directory, name) >=
            (int)SOCKET_PATH_BYTES ||
        snprintf(settings->kubelet_socket, SOCKET_PATH_BYTES, "%s/kubelet.sock", directory) < 0)
        return fail(error,
                    "a socket's path can have %zu bytes; shorten --plugin-dir or the name in "
                    "--resource",
                    SOCKET_PATH_BYTES - 1);
    return strlen(settings->pods_socket) < SOCKET_PATH_BYTES ||
           fail(error, "a socket's path can have %zu bytes; shorten --pod-resources-socket",
                SOCKET_PATH_BYTES - 1);
}

static bool settle(struct plugin_settings *settings, const char **values, struct error *error)
{
    const char *state_dir = getenv(VARIABLE_STATE_DIR);
    if (!values[STATE_DIR] && state_dir && state_dir[0])
        values[STATE_DIR] = state_dir;
    for (size_t i = 0; i < VALUE_COUNT; i++)
        values[i] = values[i] ? values[i] : FALLBACKS[i];
    struct offer *offer = &settings->offer;
    offer->resource = values[RESOURCE];
    offer->cdi_kind = values[CDI_KIND];
    offer->stage = (struct stage){.directory = values[STAGE_DIR], .state_dir = values[STATE_DIR]};
    settings->gpus = span_is(span_trim(span_of(values[GPU])), "all") ? NULL : values[GPU];
    settings->pods_socket = values[PODS_SOCKET];
    return check_resource(values, error) && check_qualified(values, CDI_KIND, error) &&
           read_size(values, UNIT, &offer->unit_bytes, error) &&
           read_size(values, LEAST, &offer->least_bytes, error) &&
           read_size(values, RESERVE, &offer->reserved_bytes, error) &&
           read_placement(values[PLACEMENT], &offer->spreads, error) &&
           read_strategies(values[STRATEGY], offer->strategies, error) &&
           read_xids(APPLICATION_XIDS, offer->ignored_xids, error) &&
           read_xids(values[XIDS], offer->ignored_xids, error) &&
           interval_parse(values[INTERVAL], &settings->interval_ns, error) &&
           check_absolute(values, STAGE_DIR, error) && check_absolute(values, STATE_DIR, error) &&
           name_sockets(settings, values[PLUGIN_DIR], error);
}

bool plugin_settings_read(struct plugin_settings *settings, int argc, char **argv,
                          struct error *error)
{
    const char *values[VALUE_COUNT] = {0};
    *settings = (struct plugin_settings){0};
    for (int id; (id = flags_next(argc, argv, FLAGS, error)) != FLAGS_END;) {
        settings->help = id == FLAG_HELP;
        if (settings->help || id == FLAG_REFUSED)
            return settings->help;
        int place = id - FLAG_FIRST_OWN;
        if (id == FLAG_CAP)
            settings->offer.caps = true;
        else if (!flags_keep_value(FLAGS[place].name, optarg, &values[place], error))
            return false;
    }
    if (optind < argc)
        return fail(error, "device-plugin takes no arguments, but got %s",
                    quote(argv[optind]).text);
    return settle(settings, values, error);
}
