/* A Container Device Interface spec with one device for each share. Whatever else the file holds
 * is kept. */
#ifndef TRANCHE_CLUSTER_CDI_SPEC_H
#define TRANCHE_CLUSTER_CDI_SPEC_H

#include "cluster/cdi/edits.h"

#define SPEC_KIND "tranche.dev/share"

struct spec {
    const char *path; /* the caller's */
    struct json_t *root;
};

/* Whether engines take it as a device's name. */
bool spec_check_name(const char *name, struct error *error);

/* A missing or empty file, or a NULL path, gives a spec with no devices. Close it whatever the
 * result. */
bool spec_open(struct spec *spec, const char *path, struct error *error);
void spec_close(struct spec *spec);

/* The strings last until the spec is changed, and are "" for what the device lacks. */
struct spec_device {
    const char *name;
    const char *share_path;
    const char *gpus;
};

size_t spec_count(const struct spec *spec);
struct spec_device spec_device_at(const struct spec *spec, size_t index);

/* The device's index, or the count. */
size_t spec_find(const struct spec *spec, const char *name);

/* Adds the device, or replaces its edits. */
bool spec_put(struct spec *spec, const char *name, const struct edits *edits, struct error *error);
void spec_remove(struct spec *spec, const char *name);

/* Replaces the file, or prints the spec if there is no path. Engines reject a spec with no devices,
 * so that removes the file. */
bool spec_save(const struct spec *spec, struct error *error);

#endif
