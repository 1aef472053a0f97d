#include "cli/control/evict/sighting.h"

#include "ledger/record.h"
#include "report/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* A namespace can be made without mounting its own /proc. */
static bool proc_is_ours(void)
{
    char link[16] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

/* /proc also answers to a thread's ID. */
static enum sighting read_status(int32_t pid)
{
    FILE *file = proc_open((uint32_t)pid, "status");
    if (!file)
        return SIGHTING_NONE;
    char *line = NULL;
    long group = 0;
    bool stopped = false;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        const char *value = NULL;
        if ((value = proc_value_of(line, "State:\t")))
            stopped = *value == 'T' || *value == 't';
        else if ((value = proc_value_of(line, "Tgid:")))
            group = strtol(value, NULL, 10);
    }
    free(line);
    (void)fclose(file);
    if (group != pid)
        return SIGHTING_NONE;
    return stopped ? SIGHTING_STOPPED : SIGHTING_LIVE;
}

/* "RANGE ---s OFFSET MAJOR:MINOR INODE PATH". Some file systems show another device here than they
 * do to stat. */
static bool is_pin(const char *line, const struct ledger *ledger)
{
    const char *field = strchr(line, ' ');
    field = field ? proc_value_of(field, " ---s ") : NULL;
    field = field ? strchr(field, ' ') : NULL;
    if (!field)
        return false;
    char *end = NULL;
    unsigned major_number = (unsigned)strtoul(field, &end, 16);
    unsigned minor_number = (unsigned)strtoul(end + (*end == ':'), &end, 16);
    return strtoull(end, &end, 10) == ledger->inode &&
           (makedev(major_number, minor_number) == ledger->device ||
            strstr(end, strrchr(ledger->path, '/')));
}

/* A process that enters a tenant maps a page of the record to pin its locks (file_pin).
 * Neither a fork nor an exec inherits that page. */
static bool has_pin(int32_t pid, const struct ledger *ledger)
{
    FILE *file = proc_open((uint32_t)pid, "maps");
    if (!file)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, file) > 0;)
        found = is_pin(line, ledger);
    free(line);
    (void)fclose(file);
    return found;
}

enum sighting sighting_of(const struct ledger *ledger, int32_t pid)
{
    return pid > 0 && proc_is_ours() && has_pin(pid, ledger) ? read_status(pid) : SIGHTING_NONE;
}
