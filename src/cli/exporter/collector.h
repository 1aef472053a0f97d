/* All that /metrics shows. Nothing here waits for NVML or the kubelet. */
#ifndef TRANCHE_CLI_EXPORTER_COLLECTOR_H
#define TRANCHE_CLI_EXPORTER_COLLECTOR_H

#include "cli/exporter/settings.h"

struct collector;
struct event_base;

/* Reads the counter file, and starts to read the cards. The settings must outlast it. */
struct collector *collector_open(const struct settings *settings, struct error *error);

/* Waits briefly for the cards and the pods, and follows the pods in that loop. Fails when the cards
 * are known and lack one that the settings name. */
bool collector_join(struct collector *collector, struct event_base *base, struct error *error);

/* Call it before the loop is freed, whether or not it was joined. */
void collector_leave(struct collector *collector);

/* Call it about once a second. It follows the counter file, tells of troubles, and counts tenants
 * that live only between two scrapes. */
void collector_tend(struct collector *collector);

/* Call it often in between, so that short lives are counted too. */
void collector_glance(struct collector *collector);

/* Reads the counter file again, changed or not. */
void collector_reload(struct collector *collector);

/* The tenants as they are now, and the cards as they were last read. */
void collector_expose(struct collector *collector, struct exposition *out);

/* False when a thread is left stuck in the driver. Takes NULL too. */
bool collector_close(struct collector *collector);

#endif
