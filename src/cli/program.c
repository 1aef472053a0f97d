#include "cli/program.h"

#include "cli/commands.h"
#include "config/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_SEARCH "/bin:/usr/bin"

int program_why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return EACCES;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

int program_find_in(const char *search, const char *name, char path[PATH_MAX])
{
    if (!name[0] || strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? program_why_not_runnable(path)
                                                               : ENAMETOOLONG;
    int failure = ENOENT;
    for (const char *at = search ? search : DEFAULT_SEARCH;; at++) {
        int length = (int)strcspn(at, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, at, length ? "" : ".", name) < PATH_MAX) {
            int cause = program_why_not_runnable(path);
            if (cause == 0)
                return 0;
            if (access(path, F_OK) == 0)
                failure = cause;
        }
        at += length;
        if (!*at)
            return failure;
    }
}

int program_find(const char *name, char path[PATH_MAX])
{
    return program_find_in(getenv("PATH"), name, path);
}

int program_failure(const char *name, int error_number, struct error *error)
{
    char path[PATH_MAX];
    bool only_interpreter = error_number == ENOENT && program_find(name, path) == 0;
    fail(error, "cannot run %s: %s%s", quote(name).text, strerror(error_number),
         only_interpreter ? "; its interpreter is missing, or its #! line ends in CR LF" : "");
    return error_number == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}
