#include "cli/exporter/settings.h"

#include "base/units.h"
#include "cli/exporter/notice.h"
#include "cli/state_dir.h"
#include "config/config.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define MOST_MILLISECONDS (INT64_C(365) * 24 * 3600 * 1000)

/* Takes the digits at *text. */
static bool take_number(const char **text, int64_t most, int64_t *number)
{
    if (!is_digit(**text))
        return false;
    char *end;
    *number = strtoll(*text, &end, 10);
    *text = end;
    return *number <= most;
}

static bool parse_milliseconds(const struct option_value *value, int64_t *time_ns,
                               struct error *error)
{
    struct span text = span_trim(span_of(value->text));
    const char *at = text.at;
    int64_t count;
    if (!take_number(&at, MOST_MILLISECONDS, &count) || at != text.at + text.length || count == 0)
        return fail(error,
                    "%s: %s is not a whole number of milliseconds from 1 to a year; 1000 "
                    "is a second",
                    value->source, quote(value->text).text);
    *time_ns = count * MILLISECOND_NS;
    return true;
}

/* Takes ":0,2-4". With no colon, all are chosen. */
static bool take_ranges(const char **text, uint64_t *chosen)
{
    *chosen = **text == ':' ? 0 : STYLE_ALL_GPUS;
    for (char mark = ':'; **text == mark; mark = ',') {
        int64_t first;
        ++*text;
        if (!take_number(text, NVML_MOST_CARDS - 1, &first))
            return false;
        int64_t last = first;
        bool is_range = **text == '-';
        *text += is_range;
        if (is_range && (!take_number(text, NVML_MOST_CARDS - 1, &last) || last < first))
            return false;
        for (; first <= last; first++)
            *chosen |= UINT64_C(1) << first;
    }
    return true;
}

static bool parse_devices(const struct option_value *value, struct device_choice *devices,
                          struct error *error)
{
    if (strcmp(value->text, "f") == 0) {
        *devices = (struct device_choice){STYLE_ALL_GPUS, STYLE_ALL_GPUS, .flexible = true};
        return true;
    }
    for (const char *at = value->text; *at == 'g' || *at == 'i'; at++) {
        uint64_t *chosen = *at++ == 'g' ? &devices->gpus : &devices->instances;
        if (*chosen || !take_ranges(&at, chosen) || (*at && *at != '+'))
            break;
        if (!*at)
            return true;
    }
    return fail(error,
                "%s: %s is not f, g for GPUs, i for MIG instances, g+i, or a list such as g:0,2-4",
                value->source, quote(value->text).text);
}

static bool parse_address(const struct option_value *value, struct address *address,
                          struct error *error)
{
    return (address_split(value->text, address) && address->port[0]) ||
           fail(error, "%s: %s is not an address such as :9400, 127.0.0.1:9400 or [::1]:9400",
                value->source, quote(value->text).text);
}

/* As in dcgm-exporter, the host engine's host is the name where one is given, except in Kubernetes.
 */
static bool find_hostname(const struct option_value *engine, bool in_kubernetes,
                          struct metric_style *style, struct error *error)
{
    struct address address = {0};
    struct span text = span_of(engine->text);
    bool is_socket = span_take_prefix(&text, "unix://");
    span_take_prefix(&text, "tcp://");
    if (!is_socket && !address_split(text.at, &address))
        return fail(error, "%s: %s is not an address such as localhost:5555", engine->source,
                    quote(engine->text).text);
    if (!address_is_local(address.host))
        return fail(error,
                    "%s: %s is not supported: Tranche reads only this machine's GPUs; run it on "
                    "that host, or leave the option out",
                    engine->source, quote(engine->text).text);
    const char *name = address.host[0] && !in_kubernetes ? address.host : getenv("NODE_NAME");
    if (name && name[0]) {
        (void)snprintf(style->hostname, sizeof style->hostname, "%s", name);
        return true;
    }
    return gethostname(style->hostname, sizeof style->hostname - 1) == 0 ||
           fail(error, "cannot read the host's name (%m); set NODE_NAME");
}

static bool is_either(const struct option_value *value, const char *first, const char *second,
                      struct error *error)
{
    return strcmp(value->text, first) == 0 || strcmp(value->text, second) == 0 ||
           fail(error, "%s: %s is neither %s nor %s", value->source, quote(value->text).text, first,
                second);
}

static bool read_style(struct metric_style *style, const struct option_value *of,
                       struct error *error)
{
    const char *jobs = of[OPTION_JOB_DIRECTORY].text;
    *style = (struct metric_style){
        .hostname_label = of[OPTION_NO_HOSTNAME].on ? NULL : of[OPTION_HOSTNAME_LABEL].text,
        .old_namespace = of[OPTION_OLD_NAMESPACE].on,
        .dashes_in_model = of[OPTION_DASHES].on,
        .job_directory = jobs[0] ? jobs : NULL,
    };
    return is_either(&of[OPTION_HOSTNAME_LABEL], "Hostname", "hostname", error) &&
           find_hostname(&of[OPTION_HOST_ENGINE], of[OPTION_KUBERNETES].on, style, error) &&
           parse_devices(&of[OPTION_DEVICES], &style->devices, error) &&
           parse_milliseconds(&of[OPTION_XID_WINDOW], &style->xid_window_ns, error) &&
           parse_milliseconds(&of[OPTION_CLOCK_EVENT_WINDOW], &style->clock_event_window_ns, error);
}

static bool read_kubelet(struct settings *settings, const struct option_value *of,
                         struct error *error)
{
    const struct option_value *path = &of[OPTION_KUBELET_SOCKET];
    const size_t most_bytes = sizeof(struct sockaddr_un){0}.sun_path - 1;
    settings->kubelet_socket = of[OPTION_KUBERNETES].on ? path->text : NULL;
    settings->more_resources = of[OPTION_RESOURCE_NAMES].text;
    return !settings->kubelet_socket || (path->text[0] && strlen(path->text) <= most_bytes) ||
           fail(error, "%s: %s is not a socket's path, which has 1 to %zu bytes", path->source,
                quote(path->text).text, most_bytes);
}

static void warn_of_idle(const struct exporter_options *options)
{
    const struct option_value *of = options->of;
    if (of[OPTION_HOST_ENGINE].text[0])
        notice(LOG_WARN, "%s (-r): Tranche reads NVML itself, and does not connect to %s",
               of[OPTION_HOST_ENGINE].source, of[OPTION_HOST_ENGINE].text);
    if (of[OPTION_SYSTEMD_SOCKET].on && of[OPTION_ADDRESS].given)
        notice(LOG_WARN, "%s has no effect: the socket comes from systemd",
               of[OPTION_ADDRESS].source);
    exporter_options_warn(options);
}

bool settings_from(struct settings *settings, const struct exporter_options *options,
                   struct error *error)
{
    const struct option_value *of = options->of;
    settings->counter_path = of[OPTION_COLLECTORS].text;
    settings->systemd_socket = of[OPTION_SYSTEMD_SOCKET].on;
    if (!settings->counter_path[0])
        return fail(error, "--collectors is empty; name a counter file, or leave it out");
    if (!config_apply_log_level(error) || !state_dir_resolve(settings->state_directory, error) ||
        !is_either(&of[OPTION_LOG_FORMAT], "text", "json", error) ||
        !parse_address(&of[OPTION_ADDRESS], &settings->address, error) ||
        !parse_milliseconds(&of[OPTION_INTERVAL], &settings->interval_ns, error) ||
        !read_kubelet(settings, of, error) || !read_style(&settings->style, of, error))
        return false;
    if (of[OPTION_DEBUG].on)
        log_set_level(LOG_DEBUG);
    if (strcmp(of[OPTION_LOG_FORMAT].text, "json") == 0)
        notice_use_json();
    warn_of_idle(options);
    return true;
}
