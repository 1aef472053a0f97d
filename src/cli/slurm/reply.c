#include "cli/slurm/reply.h"

#include "base/log.h"
#include "config/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool reply_export(const char *variable, const char *value, struct error *error)
{
    if (strchr(value, '\n'))
        return fail(error, "%s: %s has a line break, which Slurm cannot pass on; remove it",
                    variable, quote(value).text);
    printf("export %s=%s\n", variable, value);
    return setenv(variable, value, 1) == 0 || fail(error, "cannot set %s: %m", variable);
}

void reply_unset(const char *variable)
{
    if (getenv(variable))
        printf("unset %s\n", variable);
    unsetenv(variable);
}

void reply_print(const char *text)
{
    (void)fputs("print tranche: ", stdout);
    while (*text) {
        size_t unsafe = log_unsafe_bytes(text);
        putchar(unsafe ? '?' : *text);
        text += unsafe ? unsafe : 1;
    }
    putchar('\n');
}
