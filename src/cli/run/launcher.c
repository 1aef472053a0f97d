#include "cli/run/launcher.h"

#include "cli/run/library.h"
#include "config/config.h"

#include <string.h>

#define AS_OTHER_USER "as the other user"
#define IN_CONTAINER "inside the container"

static const struct {
    const char *name;
    const char *where;
    const char *example;
} launchers[] = {
    {"sudo", AS_OTHER_USER, "sudo tranche run ... -- CMD"},
    {"doas", AS_OTHER_USER, "doas tranche run ... -- CMD"},
    {"pkexec", AS_OTHER_USER, "pkexec tranche run ... -- CMD"},
    {"run0", AS_OTHER_USER, "run0 tranche run ... -- CMD"},
    {"su", AS_OTHER_USER, "su USER -c 'tranche run ... -- CMD'"},
    {"runuser", AS_OTHER_USER, "runuser -u USER -- tranche run ... -- CMD"},
    {"docker", IN_CONTAINER, "docker run ... IMAGE tranche run ... -- CMD"},
    {"podman", IN_CONTAINER, "podman run ... IMAGE tranche run ... -- CMD"},
    {"nerdctl", IN_CONTAINER, "nerdctl run ... IMAGE tranche run ... -- CMD"},
    {"apptainer", IN_CONTAINER, "apptainer exec ... IMAGE tranche run ... -- CMD"},
    {"singularity", IN_CONTAINER, "singularity exec ... IMAGE tranche run ... -- CMD"},
    {"kubectl", IN_CONTAINER, "kubectl exec POD -- tranche run ... -- CMD"},
    {"ssh", "on the other host", "ssh HOST tranche run ... -- CMD"},
    {"systemd-run", "inside the unit", "systemd-run tranche run ... -- CMD"},
};

static void warn(const char *who, const char *where, const char *example)
{
    log_line(LOG_WARN,
             "warning: %s drops the environment that carries the limits, so what it starts will "
             "not be limited; run Tranche %s instead: %s",
             who, where, example);
}

bool launcher_warn(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (strcmp(name, launchers[i].name) == 0) {
            warn(name, launchers[i].where, launchers[i].example);
            return true;
        }
    }
    return false;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool carries_limits(const char *variable)
{
    return strcmp(variable, VARIABLE_PRELOAD) == 0 || strcmp(variable, VARIABLE_NAME) == 0 ||
           strcmp(variable, VARIABLE_STATE_DIR) == 0;
}

enum effect {
    KEEPS,
    MOVES, /* keeps the limits, and changes what a relative path means */
    DROPS,
    UNKNOWN
};

/* Moves *word to the option's value, if that is a word of its own. */
static enum effect effect_of_option(char *const **word)
{
    const char *option = **word;
    if (strcmp(option, "-") == 0 || strcmp(option, "--ignore-environment") == 0)
        return DROPS;
    if (strcmp(option, "--") == 0 || strcmp(option, "--debug") == 0)
        return KEEPS;

    const char *letters = option + 1 + strspn(option + 1, "v");
    if (strcmp(option, "--chdir") == 0 || strcmp(letters, "C") == 0)
        return (*word)[1] && *++*word ? MOVES : UNKNOWN;
    if (after(option, "--chdir=") || letters[0] == 'C')
        return MOVES;
    if (after(option, "--ignore-signal") || after(option, "--block-signal") ||
        after(option, "--default-signal"))
        return KEEPS;

    const char *unset = after(option, "--unset=");
    if (letters[0] == 'i')
        return DROPS;
    if (strcmp(option, "--unset") == 0 || strcmp(letters, "u") == 0)
        unset = (*word)[1] ? *++*word : NULL;
    else if (letters[0] == 'u')
        unset = letters + 1;
    if (unset)
        return carries_limits(unset) ? DROPS : KEEPS;
    return letters[0] == '\0' || strcmp(letters, "S") == 0 ? KEEPS : UNKNOWN;
}

static enum effect effect_of_assignment(const char *word, const char **search)
{
    const char *preloads = after(word, VARIABLE_PRELOAD "=");
    if (after(word, "PATH="))
        *search = after(word, "PATH=");
    return preloads && !library_is_listed(preloads) ? DROPS : KEEPS;
}

char *const *launcher_follow_env(char *const *arguments, const char **search)
{
    bool moved = false;
    for (char *const *word = arguments; *word; word++) {
        if (**word != '-' && !strchr(*word, '='))
            return moved && **word != '/' && strchr(*word, '/') ? NULL : word;
        enum effect effect =
            **word == '-' ? effect_of_option(&word) : effect_of_assignment(*word, search);
        if (effect == DROPS)
            warn("env, with these arguments,", "after it", "env ... tranche run ... -- CMD");
        if (effect == DROPS || effect == UNKNOWN)
            break;
        moved |= effect == MOVES;
    }
    return NULL;
}
