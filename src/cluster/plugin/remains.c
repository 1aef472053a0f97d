#include "cluster/plugin/remains.h"

#include "base/fd_link.h"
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

/* Every pod can write here, and merely opening a device can set it going. So the file is looked at
 * first, and then opened by way of that descriptor, which no pod can swap. */
static int open_plain(const char *path)
{
    struct stat status = {0};
    int handle = file_open(path, O_PATH);
    if (handle < 0)
        return -1;
    bool is_plain = file_stat(handle, &status) && S_ISREG(status.st_mode);
    int fd = is_plain ? open(fd_link(handle).text, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    close(handle);
    return fd;
}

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
        int fd = open_plain(path);
        if (fd < 0)
            continue;
        (void)file_remove_if_ended(fd, path);
        close(fd);
    }
    closedir(listing);
}
