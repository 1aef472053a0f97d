#include "cluster/cdi/edits.h"

#include "config/text.h"

#include <ctype.h>
#include <string.h>

static bool is_plain(const char *text, const char *marks)
{
    for (size_t bytes = 0; *text; text += bytes) {
        bytes = printable_bytes(text);
        if (bytes == 0 || (bytes == 1 && !isalnum((unsigned char)*text) && !strchr(marks, *text)))
            return false;
    }
    return true;
}

bool edits_check_plain(const struct edits *edits, struct error *error)
{
    for (int i = 0; i < MOUNT_COUNT; i++) {
        const char *path = edits->mounts[i].host_path;
        if (!is_plain(path, "/._-+@="))
            return fail(error,
                        "%s cannot be written as a plain -v argument; choose %s with only letters, "
                        "digits and / . _ - + @ = in its path, or use the CDI device",
                        quote(path).text, i == MOUNT_STATE ? "a state directory" : "a --dir");
    }
    return is_plain(edits->gpus, ",-/") ||
           fail(error, "%s is not a list of GPUs' UUIDs; give --gpu", quote(edits->gpus).text);
}

void edits_print(const struct edits *edits, FILE *out)
{
    for (const struct mount *mount = edits->mounts; mount < edits->mounts + MOUNT_COUNT; mount++)
        (void)fprintf(out, "-v %s:%s:%s ", mount->host_path, mount->container_path,
                      mount->read_only ? "ro" : "rw");
    (void)fprintf(out, "-e " EDITS_STATE_DIR "%s%s\n", edits->gpus[0] ? " -e " EDITS_GPUS : "",
                  edits->gpus);
}
