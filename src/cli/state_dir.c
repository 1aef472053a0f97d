#include "cli/state_dir.h"

#include "config/config.h"
#include "ledger/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool state_dir_resolve(char path[PATH_MAX], struct error *error)
{
    struct site site;
    struct error mistake;
    if (!site_read_common(&site, &mistake))
        log_line(LOG_WARN, "warning: no CUDA program can start under Tranche: %s", mistake.text);
    return state_dir_of_site(&site, path, error);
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
