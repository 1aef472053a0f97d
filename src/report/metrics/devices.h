/* The cards' series, as dcgm-exporter writes them. */
#ifndef TRANCHE_REPORT_METRICS_DEVICES_H
#define TRANCHE_REPORT_METRICS_DEVICES_H

#include "report/metrics/counters.h"
#include "report/metrics/pod_map.h"
#include "report/metrics/window.h"

struct device_reading {
    struct sensor_needs needs; /* what was asked for */
    struct sensor_report report;
    struct code_counts xids[NVML_MOST_CARDS];         /* by a card's index */
    struct code_counts clock_events[NVML_MOST_CARDS]; /* the code is a reason's bit */
};

struct field_value {
    enum sensor_state state;
    double number;
    const char *text; /* for a field that is text; points into the reading */
};

/* Bit i: the card or instance in place i has series. */
uint64_t devices_shown(const struct card_list *cards, const struct metric_style *style);

/* As in DCGM, a MIG instance repeats its card's value of a field that it does not have itself. */
struct field_value devices_value(const struct dcgm_field *field,
                                 const struct device_reading *reading, size_t place);

/* A value that is not known has no series. False when some card's jobs cannot be read: the page is
 * whole nonetheless. The pods may be NULL. */
bool devices_expose(struct exposition *out, const struct device_reading *reading,
                    const struct counter_list *list, const struct metric_style *style,
                    const struct pod_map *pods, struct error *error);

#endif
