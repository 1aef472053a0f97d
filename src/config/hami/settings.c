#include "config/hami/settings.h"

#include "base/format.h"
#include "base/vgpu_paths.h"
#include "config/config.h"
#include "config/hami/proc_file.h"

#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OVERRIDES_PATH "/overrideEnv"
#define FIRST_ENVIRONMENT_PATH "/proc/1/environ"

static const char *const names[SETTING_COUNT] = {
    [SETTING_MEMORY] = "CUDA_DEVICE_MEMORY_LIMIT",
    [SETTING_COMPUTE] = "CUDA_DEVICE_SM_LIMIT",
    [SETTING_PORTION] = "GPU_PORTION",
    [SETTING_PRIORITY] = "CUDA_TASK_PRIORITY",
    [SETTING_CACHE] = "CUDA_DEVICE_MEMORY_SHARED_CACHE",
    [SETTING_POLICY] = "GPU_CORE_UTILIZATION_POLICY",
    [SETTING_OVERSUBSCRIBE] = "CUDA_OVERSUBSCRIBE",
    [SETTING_LOG_LEVEL] = "LIBCUDA_LOG_LEVEL",
    [SETTING_VISIBLE_CARDS] = "NVIDIA_VISIBLE_DEVICES",
    [SETTING_POD_UID] = "POD_UID",
    [SETTING_CONTAINER_NAME] = "CONTAINER_NAME",
};

static struct short_text name_of(int id)
{
    struct short_text name;
    int general = id <= SETTING_MEMORY ? SETTING_MEMORY : SETTING_COMPUTE;
    if (names[id])
        (void)snprintf(name.text, sizeof name.text, "%s", names[id]);
    else
        (void)snprintf(name.text, sizeof name.text, "%s_%d", names[general],
                       id - general + HAMI_MOST_CARDS);
    return name;
}

/* The variable with no index whose name this one starts with, in any letter case; or NULL. */
static const char *limit_meant_by(struct span name)
{
    if (span_take_prefix(&name, names[SETTING_MEMORY]))
        return names[SETTING_MEMORY];
    return span_take_prefix(&name, names[SETTING_COMPUTE]) ? names[SETTING_COMPUTE] : NULL;
}

static bool take(struct settings *settings, struct span name, struct setting setting,
                 struct error *error)
{
    const char *meant = limit_meant_by(name);
    if (span_trim(span_of(setting.text)).length == 0)
        setting.text = NULL;
    for (int id = 0; id < SETTING_COUNT; id++) {
        if (names[id] ? span_equals(name, span_of(names[id]))
                      : meant && span_equals(name, span_of(name_of(id).text))) {
            settings->of[id] = setting;
            return true;
        }
    }
    return !meant || !setting.text ||
           fail(error, "%.*s would set no limit; write %s, or %s_0 to _%d for one card",
                (int)name.length, name.at, meant, meant, HAMI_MOST_CARDS - 1);
}

static bool take_entry(struct settings *settings, const char *entry, const char *origin,
                       struct error *error)
{
    struct span name = {entry, strcspn(entry, "=")};
    return !entry[name.length] ||
           take(settings, name, (struct setting){entry + name.length + 1, origin}, error);
}

static bool take_override(const struct keyfile_entry *entry, void *data, struct error *error)
{
    if (entry->section)
        return fail(error, "this is not NAME=VALUE; remove the line");
    struct span name = span_of(entry->key);
    span_take_prefix(&name, "export ");
    name = span_trim(name);
    if (config_is_limit_entry(name.at))
        return fail(error, "%s sets no limit in this file; put it in the environment", name.at);
    return take(data, name, (struct setting){entry->value, OVERRIDES_PATH}, error);
}

/* A login by ssh or su starts with a clean environment. The container's first process still has the
 * scheduler's, for those who may read it. */
static bool take_first_environment(struct settings *settings, struct error *error)
{
    size_t bytes = 0;
    if (access(VGPU_LOCK_DIRECTORY, F_OK) != 0)
        return true;
    char *text = settings->first_environment = proc_file_read(FIRST_ENVIRONMENT_PATH, &bytes);
    for (size_t at = 0; text && at < bytes; at += strlen(text + at) + 1) {
        if (!take_entry(settings, text + at, FIRST_ENVIRONMENT_PATH, error))
            return false;
    }
    return true;
}

struct short_text settings_first_to_ask(const struct settings *settings)
{
    for (int id = 0; id <= SETTING_CACHE; id++) {
        if (settings->of[id].text)
            return name_of(id);
    }
    return (struct short_text){""};
}

bool settings_ask_for_tenant(const struct settings *settings)
{
    return settings_first_to_ask(settings).text[0];
}

bool settings_open(struct settings *settings, struct error *error)
{
    *settings = (struct settings){0};
    for (char **entry = environ; entry && *entry; entry++) {
        if (!take_entry(settings, *entry, NULL, error))
            return false;
    }
    return (settings_ask_for_tenant(settings) || take_first_environment(settings, error)) &&
           keyfile_open(&settings->overrides, OVERRIDES_PATH, KEYFILE_ANYONE, error) &&
           keyfile_visit(&settings->overrides, take_override, settings, error);
}

void settings_close(struct settings *settings)
{
    keyfile_close(&settings->overrides);
    free(settings->first_environment);
}

bool settings_blame(const struct settings *settings, enum setting_id id, struct error *error)
{
    const struct setting *setting = &settings->of[id];
    struct error cause = *error;
    return fail(error, "%s%s%s: %s %s", name_of(id).text, setting->origin ? " in " : "",
                setting->origin ? setting->origin : "", quote(setting->text).text, cause.text);
}
