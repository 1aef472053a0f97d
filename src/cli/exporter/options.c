#include "cli/exporter/options.h"

#include "base/units.h"
#include "cli/exporter/notice.h"
#include "cluster/kubelet/pods.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OURS "DCGM_EXPORTER_"
#define SWITCH NULL

#define NO_API_SERVER "Tranche asks only the kubelet about pods, and not the API server; "
#define JOIN_INSTEAD "join on namespace and pod with kube-state-metrics"
#define NO_DCGM "there is no DCGM"
#define NO_DUMPS "Tranche writes no debugging dumps"

struct definition {
    const char *name;
    const char *alias;
    const char *variable;
    const char *fallback; /* SWITCH for one that is on or off */
    const char *refusal;  /* why anything but the default cannot be honoured */
    const char *idle;     /* why it changes nothing */
};

static const struct definition DEFINITIONS[] = {
    [OPTION_COLLECTORS] = {"collectors", "f", OURS "COLLECTORS",
                           .fallback = "/etc/dcgm-exporter/default-counters.csv"},
    [OPTION_ADDRESS] = {"address", "a", OURS "LISTEN", .fallback = ":9400"},
    [OPTION_INTERVAL] = {"collect-interval", "c", OURS "INTERVAL", .fallback = "30000"},
    [OPTION_DEVICES] = {"devices", "d", OURS "DEVICES_STR", .fallback = "f"},
    [OPTION_HOST_ENGINE] = {"remote-hostengine-info", "r", "DCGM_REMOTE_HOSTENGINE_INFO",
                            .fallback = ""},
    [OPTION_NO_HOSTNAME] = {"no-hostname", "n", .variable = OURS "NO_HOSTNAME"},
    [OPTION_HOSTNAME_LABEL] = {"hostname-label", .fallback = "Hostname"},
    [OPTION_OLD_NAMESPACE] = {"use-old-namespace", "o", .variable = OURS "USE_OLD_NAMESPACE"},
    [OPTION_DASHES] = {"replace-blanks-in-model-name", "rbmn",
                       .variable = OURS "REPLACE_BLANKS_IN_MODEL_NAME"},
    [OPTION_JOB_DIRECTORY] = {"hpc-job-mapping-dir", NULL, "DCGM_HPC_JOB_MAPPING_DIR",
                              .fallback = ""},
    [OPTION_KUBERNETES] = {"kubernetes", "k", .variable = OURS "KUBERNETES"},
    [OPTION_KUBELET_SOCKET] = {"pod-resources-kubelet-socket", NULL,
                               "DCGM_POD_RESOURCES_KUBELET_SOCKET",
                               .fallback = PODS_DEFAULT_SOCKET},
    [OPTION_RESOURCE_NAMES] = {"nvidia-resource-names", NULL, "NVIDIA_RESOURCE_NAMES",
                               .fallback = ""},
    [OPTION_XID_WINDOW] = {"xid-count-window-size", "x", OURS "XID_COUNT_WINDOW_SIZE",
                           .fallback = "300000"},
    [OPTION_CLOCK_EVENT_WINDOW] = {"clock-events-count-window-size", NULL,
                                   OURS "CLOCK_EVENTS_COUNT_WINDOW_SIZE", .fallback = "300000"},
    [OPTION_SYSTEMD_SOCKET] = {"web-systemd-socket", .variable = OURS "SYSTEMD_SOCKET"},
    [OPTION_LOG_FORMAT] = {"log-format", NULL, OURS "LOG_FORMAT", .fallback = "text"},
    [OPTION_DEBUG] = {"debug", .variable = OURS "DEBUG"},
    [OPTION_HELP] = {"help", .alias = "h"},
    [OPTION_VERSION] = {"version", .alias = "v"},

    {"web-config-file", NULL, OURS "WEB_CONFIG_FILE", "",
     .refusal = "Tranche serves plain HTTP, with no TLS and no authentication; listen on "
                "127.0.0.1 behind a proxy that adds them"},
    {"configmap-data", "m", OURS "CONFIGMAP_DATA", "none",
     .refusal = "Tranche does not read ConfigMaps; mount it as a file, and name that with -f"},
    {"kubernetes-enable-pod-labels", NULL, OURS "KUBERNETES_ENABLE_POD_LABELS", SWITCH,
     .refusal = NO_API_SERVER JOIN_INSTEAD},
    {"kubernetes-enable-pod-uid", NULL, OURS "KUBERNETES_ENABLE_POD_UID", SWITCH,
     .refusal = NO_API_SERVER JOIN_INSTEAD},
    {"kubernetes-enable-dra", NULL, "KUBERNETES_ENABLE_DRA", SWITCH,
     .refusal = NO_API_SERVER "only those that got GPUs from a device plugin are labelled"},
    {"kubernetes-virtual-gpus", NULL, "KUBERNETES_VIRTUAL_GPUS", SWITCH,
     .refusal = "it would give each of the pods that share a card the whole card's figures; with "
                "-k, the tranche_tenant_ series have each pod's own"},
    {"fake-gpus", NULL, OURS "USE_FAKE_GPUS", SWITCH,
     .refusal = NO_DCGM " to make them up; Tranche's simulator can"},
    {"dump-enabled", NULL, OURS "DUMP_ENABLED", SWITCH, .refusal = NO_DUMPS},
    {"enable-pprof", NULL, OURS "ENABLE_PPROF", SWITCH, .refusal = "Tranche has no Go profiler"},
    {"enable-gpu-bind-unbind-watch", NULL, OURS "ENABLE_GPU_BIND_UNBIND_WATCH", SWITCH,
     .refusal = "Tranche keeps NVML open, so stop the exporter before a GPU is unbound"},

    {"kubernetes-gpu-id-type", NULL, OURS "KUBERNETES_GPU_ID_TYPE", "uid",
     .idle = "GPUs are matched to pods by UUID and by device name alike"},
    {"kubernetes-pod-label-allowlist-regex", NULL, OURS "KUBERNETES_POD_LABEL_ALLOWLIST_REGEX", "",
     .idle = "it only matters with --kubernetes-enable-pod-labels"},
    {"switch-devices", "s", OURS "OTHER_DEVICES_STR", "f", .idle = "only DCGM reads NVSwitches"},
    {"cpu-devices", "p", OURS "CPU_DEVICES_STR", "f", .idle = "only DCGM reads CPUs"},
    {"enable-dcgm-log", NULL, OURS "ENABLE_DCGM_LOG", SWITCH, .idle = NO_DCGM},
    {"dcgm-log-level", NULL, OURS "DCGM_LOG_LEVEL", "NONE", .idle = NO_DCGM},
    {"dump-directory", NULL, OURS "DUMP_DIRECTORY", "/tmp/dcgm-exporter-debug", .idle = NO_DUMPS},
    {"dump-retention", NULL, OURS "DUMP_RETENTION", "24", .idle = NO_DUMPS},
    {"dump-compression", NULL, OURS "DUMP_COMPRESSION", SWITCH, .idle = NO_DUMPS},
    {"disable-startup-validate", NULL, "DISABLE_STARTUP_VALIDATE", SWITCH,
     .idle = "Tranche needs no privileges, and checks for none"},
    {"gpu-bind-unbind-poll-interval", NULL, OURS "GPU_BIND_UNBIND_POLL_INTERVAL", "1s",
     .idle = "it only matters with --enable-gpu-bind-unbind-watch"},
};

enum {
    DEFINITION_COUNT = COUNT_OF(DEFINITIONS)
};

_Static_assert(COUNT_OF(DEFINITIONS) <= OPTION_MOST, "each has a value");

static bool is_named(struct span name, const char *word)
{
    return word && span_equals(name, span_of(word));
}

/* DEFINITION_COUNT when there is none. */
static size_t find_flag(const char *word, struct span name, struct error *error)
{
    const char *near = NULL;
    for (size_t i = 0; i < DEFINITION_COUNT; i++) {
        if (is_named(name, DEFINITIONS[i].name) || is_named(name, DEFINITIONS[i].alias))
            return i;
        if (!near && span_resembles(name, DEFINITIONS[i].name))
            near = DEFINITIONS[i].name;
    }
    if (near)
        fail(error, "unknown option %s; did you mean --%s?", quote(word).text, near);
    else
        fail(error, "unknown option %s; 'tranche exporter --help' lists the options",
             quote(word).text);
    return DEFINITION_COUNT;
}

/* One dash is as good as two, and a switch takes a value only after '='. */
static bool read_flags(struct exporter_options *options, char **words, struct error *error)
{
    for (const char *word; (word = *words++);) {
        if (strcmp(word, "--") == 0 && !*words)
            break;
        if (word[0] != '-')
            return fail(error,
                        "exporter takes no arguments, but got %s; a switch takes its value after "
                        "'=', as in --no-hostname=false",
                        quote(word).text);
        const char *start = word + (word[1] == '-' ? 2 : 1);
        struct span name = {start, strcspn(start, "=")};
        size_t id = find_flag(word, name, error);
        if (id == DEFINITION_COUNT)
            return false;
        struct option_value *value = &options->of[id];
        (void)snprintf(value->source, sizeof value->source, "--%s", DEFINITIONS[id].name);
        /* dcgm-exporter would add these up, where we would drop the first. */
        if (id == OPTION_RESOURCE_NAMES && value->given)
            return fail(error, "%s is given twice; give one list, with commas", value->source);
        value->given = true;
        if (start[name.length])
            value->text = start + name.length + 1;
        else if (DEFINITIONS[id].fallback == SWITCH)
            value->text = "true";
        else if (!*words || strncmp(*words, "--", 2) == 0)
            return fail(error, "%s needs a value; 'tranche exporter --help' has examples",
                        value->source);
        else
            value->text = *words++;
    }
    return true;
}

static bool parse_switch(struct option_value *value, struct error *error)
{
    struct span text = span_trim(span_of(value->text));
    value->on = span_is(text, "true") || span_is(text, "t") || span_is(text, "1");
    if (value->on || span_is(text, "false") || span_is(text, "f") || span_is(text, "0"))
        return true;
    return fail(error, "%s: %s is neither true nor false", value->source, quote(value->text).text);
}

static bool differs(const struct definition *definition, const struct option_value *value)
{
    if (definition->fallback == SWITCH)
        return value->on;
    return value->text[0] && strcmp(value->text, definition->fallback) != 0;
}

/* An empty variable is unset. */
static bool settle(const struct definition *definition, struct option_value *value,
                   struct error *error)
{
    const char *variable = definition->variable ? getenv(definition->variable) : NULL;
    if (!value->given && variable && variable[0]) {
        *value = (struct option_value){.text = variable, .given = true};
        (void)snprintf(value->source, sizeof value->source, "%s", definition->variable);
    }
    if (!value->given) {
        value->text = definition->fallback;
        return true;
    }
    if (definition->fallback == SWITCH && !parse_switch(value, error))
        return false;
    if (definition->refusal && differs(definition, value))
        return fail(error, "%s is not supported: %s", value->source, definition->refusal);
    return true;
}

bool exporter_options_read(struct exporter_options *options, int argc, char **argv,
                           struct error *error)
{
    *options = (struct exporter_options){0};
    if (argc > 1 && !read_flags(options, argv + 1, error))
        return false;
    for (size_t i = OPTION_HELP; i <= OPTION_VERSION; i++) {
        if (!settle(&DEFINITIONS[i], &options->of[i], error) || options->of[i].on)
            return options->of[i].on;
    }
    for (size_t i = 0; i < DEFINITION_COUNT; i++) {
        if (!settle(&DEFINITIONS[i], &options->of[i], error))
            return false;
    }
    return true;
}

/* Kubernetes sets ..._PORT and ..._SERVICE_HOST for a service that is called dcgm-exporter. */
static bool is_unknown_variable(struct span name)
{
    for (size_t i = 0; i < DEFINITION_COUNT; i++) {
        if (is_named(name, DEFINITIONS[i].variable))
            return false;
    }
    return span_take_prefix(&name, OURS) && !span_take_prefix(&name, "PORT") &&
           !span_take_prefix(&name, "SERVICE_");
}

void exporter_options_warn(const struct exporter_options *options)
{
    for (size_t i = OPTION_OWN_COUNT; i < DEFINITION_COUNT; i++) {
        if (DEFINITIONS[i].idle && differs(&DEFINITIONS[i], &options->of[i]))
            notice(LOG_WARN, "%s has no effect: %s", options->of[i].source, DEFINITIONS[i].idle);
    }
    for (size_t i = OPTION_KUBELET_SOCKET; i <= OPTION_RESOURCE_NAMES; i++) {
        if (!options->of[OPTION_KUBERNETES].on && differs(&DEFINITIONS[i], &options->of[i]))
            notice(LOG_WARN, "%s has no effect: it only matters with --kubernetes",
                   options->of[i].source);
    }
    for (char **entry = environ; *entry; entry++) {
        struct span name = {*entry, strcspn(*entry, "=")};
        if (is_unknown_variable(name))
            notice(LOG_WARN, "%.*s has no effect: dcgm-exporter has no such variable",
                   (int)name.length, name.at);
    }
}
