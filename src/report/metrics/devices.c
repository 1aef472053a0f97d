#include "report/metrics/devices.h"

#include "base/format.h"
#include "report/metrics/jobs.h"
#include "report/metrics/xid.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By the place of their bits in NVML's mask. */
static const char *const CLOCK_EVENTS[] = {"gpu_idle",    "clocks_setting", "power_cap",
                                           "hw_slowdown", "sync_boost",     "sw_thermal",
                                           "hw_thermal",  "hw_power_brake", "display_clocks"};

/* One card, ready to be written. */
struct device {
    const struct card *card;
    struct exposition labels;
    struct job_list jobs;
};

struct writer {
    struct exposition *out;
    const struct device_reading *reading;
    const struct metric_style *style;
    const struct counter *counter;
    bool headed; /* a family's heading waits for its first sample */
};

static struct field_value of_text(const char *text)
{
    return (struct field_value){.state = text[0] ? SENSOR_KNOWN : SENSOR_LACKING, .text = text};
}

static struct field_value used_ratio(const struct sensor_value *values)
{
    struct sensor_value used = values[SENSOR_MEMORY_USED_BYTES];
    struct sensor_value unused = values[SENSOR_MEMORY_FREE_BYTES];
    if (used.state != SENSOR_KNOWN || unused.state != SENSOR_KNOWN)
        return (struct field_value){.state = used.state < unused.state ? used.state : unused.state};
    double usable = used.value + unused.value;
    if (usable <= 0)
        return (struct field_value){.state = SENSOR_LACKING};
    return (struct field_value){.state = SENSOR_KNOWN, .number = used.value / usable};
}

uint64_t devices_shown(const struct card_list *cards, const struct metric_style *style)
{
    uint64_t shown = 0;
    for (size_t i = 0; i < cards->count; i++) {
        const struct card *card = &cards->cards[i];
        bool gives_way = style->devices.flexible && card_has_instances(cards, card);
        if (card->instance.exists ? style_shows_instance(style, &card->instance)
                                  : style_has_bit(style->devices.gpus, card->index) && !gives_way)
            shown |= UINT64_C(1) << i;
    }
    return shown;
}

struct field_value devices_value(const struct dcgm_field *field,
                                 const struct device_reading *reading, size_t place)
{
    const struct sensor_report *report = &reading->report;
    const struct card *card = &report->cards.cards[place];
    const struct card *parent = card_parent(card);
    const struct card_sensors *sensors = &report->of[parent->place];
    switch (field->form) {
    case FORM_TEXT:
        if (!reading->needs.texts[field->source])
            return (struct field_value){.state = SENSOR_UNREAD};
        return of_text(sensors->texts[field->source]);
    case FORM_CARD_NAME:
        return of_text(parent->name);
    case FORM_CARD_UUID:
        return of_text(card->uuid);
    case FORM_CARD_INDEX:
        return (struct field_value){.state = SENSOR_KNOWN, .number = card->index};
    case FORM_CARD_COUNT:
        return (struct field_value){.state = SENSOR_KNOWN,
                                    .number =
                                        report->cards.cards[report->cards.count - 1].index + 1};
    case FORM_USED_RATIO:
        return used_ratio(report->of[place].values);
    default:
        if (sensor_is_per_instance((enum sensor)field->source))
            sensors = &report->of[place];
        return (struct field_value){.state = sensors->values[field->source].state,
                                    .number =
                                        sensors->values[field->source].value / field->divisor};
    }
}

static struct short_text whole_text(double number)
{
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%.0f", trunc(number) + 0.0);
    return out;
}

static struct short_text number_text(const struct dcgm_field *field, double number)
{
    if (field->form != FORM_REAL && field->form != FORM_USED_RATIO)
        return whole_text(number);
    struct short_text out;
    (void)snprintf(out.text, sizeof out.text, "%f", number);
    return out;
}

static void add_model(struct exposition *labels, const struct card *card, bool dashes)
{
    char model[sizeof card->name + 1] = "";
    char *end = model;
    for (const char *at = card->name; dashes && *(at += strspn(at, " "));) {
        size_t length = strcspn(at, " ");
        if (end > model)
            *end++ = '-';
        end = mempcpy(end, at, length);
        at += length;
    }
    exposition_add_label(labels, "modelName", dashes ? model : card->name);
}

/* In the order of their names. */
static const struct counter *next_label(const struct counter_list *list, const char *after)
{
    const struct counter *next = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct counter *counter = &list->counters[i];
        if (counter->field && !counter->type && strcmp(counter->name, after) > 0 &&
            (!next || strcmp(counter->name, next->name) < 0))
            next = counter;
    }
    return next;
}

static void write_labels(struct device *device, const struct device_reading *reading,
                         const struct counter_list *list, const struct metric_style *style)
{
    const struct sensor_report *report = &reading->report;
    struct exposition *labels = &device->labels;
    const struct card *card = device->card;
    const struct card *parent = card_parent(card);
    char name[32];
    (void)snprintf(name, sizeof name, "nvidia%u", card->index);
    exposition_add_label(labels, "gpu", name + strlen("nvidia"));
    exposition_add_label(labels, style->old_namespace ? "uuid" : "UUID", card->uuid);
    exposition_add_label(labels, "pci_bus_id",
                         report->of[parent->place].texts[SENSOR_TEXT_PCI_BUS_ID]);
    exposition_add_label(labels, "device", name);
    add_model(labels, parent, style->dashes_in_model);
    style_add_instance(labels, &card->instance);
    style_add_hostname(labels, style);
    for (const struct counter *row = next_label(list, ""); row; row = next_label(list, row->name)) {
        struct field_value value = devices_value(row->field, reading, card->place);
        if (value.state == SENSOR_KNOWN)
            exposition_add_label(labels, row->name,
                                 value.text ? value.text
                                            : number_text(row->field, value.number).text);
    }
}

/* Once for each job. `more` has further labels' names and values in turn, and then NULL. */
static void write_sample(struct writer *writer, const struct device *device,
                         const char *const *more, double number)
{
    const struct counter *counter = writer->counter;
    if (!writer->headed)
        exposition_add_family(writer->out, counter->name, counter->type, counter->help);
    writer->headed = true;
    for (size_t job = 0; job < max_u64(device->jobs.count, 1); job++) {
        exposition_begin(writer->out, counter->name, &device->labels);
        for (size_t i = 0; more[i]; i += 2)
            exposition_add_label(writer->out, more[i], more[i + 1]);
        if (device->jobs.count)
            exposition_add_label(writer->out, "hpc_job", device->jobs.names[job]);
        exposition_end(writer->out, number_text(counter->field, number).text);
    }
}

/* With nothing in the window there is one series of 0, without a code. */
static void write_counts(struct writer *writer, const struct device *device, bool of_xids)
{
    const struct code_counts *sums =
        &(of_xids ? writer->reading->xids : writer->reading->clock_events)[device->card->index];
    int64_t length_ms =
        (of_xids ? writer->style->xid_window_ns : writer->style->clock_event_window_ns) /
        MILLISECOND_NS;
    struct short_text length = whole_text((double)length_ms);
    bool any = false;
    for (size_t i = 0; i < WINDOW_MOST_CODES; i++) {
        uint32_t code = sums->codes[i];
        if (!sums->counts[i] || (!of_xids && code >= COUNT_OF(CLOCK_EVENTS)))
            continue;
        struct short_text xid = whole_text(code);
        const char *const of_xid[] = {"window_size_in_ms", length.text, "xid", xid.text, NULL};
        const char *const of_event[] = {"clock_event", of_xids ? "" : CLOCK_EVENTS[code],
                                        "window_size_in_ms", length.text, NULL};
        write_sample(writer, device, of_xids ? of_xid : of_event, sums->counts[i]);
        any = true;
    }
    if (!any)
        write_sample(writer, device, (const char *[]){"window_size_in_ms", length.text, NULL}, 0);
}

static void write_field(struct writer *writer, const struct device *device)
{
    const struct dcgm_field *field = writer->counter->field;
    struct field_value value = devices_value(field, writer->reading, device->card->place);
    if (value.state != SENSOR_KNOWN)
        return;
    if (field_is_count(field)) {
        write_counts(writer, device, field->form == FORM_XID_COUNT);
    } else if (field->form == FORM_LAST_XID) {
        struct short_text code = whole_text(value.number);
        const char *const more[] = {"err_code", code.text, "err_msg",
                                    xid_meaning((unsigned)value.number), NULL};
        write_sample(writer, device, more, value.number);
    } else {
        write_sample(writer, device, (const char *[]){NULL}, value.number);
    }
}

bool devices_expose(struct exposition *out, const struct device_reading *reading,
                    const struct counter_list *list, const struct metric_style *style,
                    const struct pod_map *pods, struct error *error)
{
    struct device devices[NVML_MOST_CARDS];
    size_t count = 0;
    bool has_jobs = true;
    uint64_t shown = devices_shown(&reading->report.cards, style);
    for (size_t i = 0; i < reading->report.cards.count; i++) {
        if (!(shown >> i & 1))
            continue;
        struct device *device = &devices[count++];
        *device = (struct device){.card = &reading->report.cards.cards[i]};
        write_labels(device, reading, list, style);
        pod_names_add_labels(&device->labels, pod_of_card(pods, device->card), style);
        if (style->job_directory)
            has_jobs &= jobs_read(&device->jobs, style->job_directory, device->card, error);
    }
    for (size_t row = 0; row < list->count; row++) {
        struct writer writer = {out, reading, style, &list->counters[row], false};
        for (size_t i = 0; i < count && writer.counter->field && writer.counter->type; i++)
            write_field(&writer, &devices[i]);
    }
    for (size_t i = 0; i < count; i++) {
        free(devices[i].labels.text);
        jobs_free(&devices[i].jobs);
    }
    return has_jobs;
}
