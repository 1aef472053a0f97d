#include "cluster/plugin/remains.h"

#include "cluster/kubelet/units.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

/* UID.SHARE, or UID.NAME@SHARE for a tenant that is nested in it. */
#define PATTERN "[0-9]*[.@]" UNITS_TENANT_PREFIX "????????????????" RECORD_SUFFIX

void remains_remove(const char *state_dir)
{
    DIR *listing = opendir(state_dir);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        if (fnmatch(PATTERN, entry->d_name, 0) != 0 ||
            snprintf(path, sizeof path, "%s/%s", state_dir, entry->d_name) >= (int)sizeof path)
            continue;
        int fd = file_open(path, O_RDWR);
        if (fd < 0)
            continue;
        (void)file_remove_if_ended(fd, path);
        close(fd);
    }
    closedir(listing);
}
