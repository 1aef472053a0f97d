#include "cli/state_dir.h"

#include "base/vgpu_paths.h"
#include "config/config.h"
#include "ledger/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool state_dir_resolve(char path[PATH_MAX], struct error *error)
{
    struct site site;
    struct error mistake;
    if (!site_read_common(&site, &mistake))
        log_line(LOG_WARN, "warning: no CUDA program can start under Tranche: %s", mistake.text);
    if (!state_dir_of_site(&site, path, error))
        return false;
    if (!getenv(VARIABLE_STATE_DIR) && !site.has_share && strcmp(path, VGPU_STATE_DIRECTORY) != 0 &&
        access(VGPU_STATE_DIRECTORY, F_OK) == 0)
        log_line(LOG_WARN, "HAMi's containers are not in %s; to see them, set %s", path,
                 site.file.exists ? "state-dir = " VGPU_STATE_DIRECTORY " in " LIMITS_FILE_PATH
                                  : VARIABLE_STATE_DIR "=" VGPU_STATE_DIRECTORY);
    return true;
}

bool state_dir_of_site(const struct site *site, char path[PATH_MAX], struct error *error)
{
    const char *directory = ledger_directory(site_state_dir(site, getenv(VARIABLE_STATE_DIR)));
    site_warn_of_state_dir(site, directory);
    if (!directory[0])
        return fail(error, VARIABLE_STATE_DIR " is empty; give a directory, or unset it");
    char base[PATH_MAX] = "";
    if (directory[0] != '/' && !getcwd(base, sizeof base))
        return fail(error, VARIABLE_STATE_DIR " is relative, and the current directory cannot be "
                                              "read (%m); give an absolute path");
    if (snprintf(path, PATH_MAX, "%s%s%s", base, base[0] && base[1] ? "/" : "", directory) >=
        PATH_MAX)
        return fail(error, VARIABLE_STATE_DIR " is too long for a path");
    return true;
}
