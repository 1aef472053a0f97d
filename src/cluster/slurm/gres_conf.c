#include "cluster/slurm/gres.h"

#include "cluster/slurm/words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_INCLUDES = 32
};

/* The lines of one node that give shards to GPUs by their device files. */
struct layout {
    const char *node;
    bool reordered; /* Slurm may number the GPUs otherwise than by their files */
    size_t count;
    struct device {
        char file[256];
        uint32_t shards;
    } devices[GRES_MOST_GPUS];

    size_t path_count;
    char *paths[1 + MOST_INCLUDES];
};

static bool add_device(const char *file, void *data)
{
    struct layout *layout = data;
    if (layout->count == GRES_MOST_GPUS)
        return false;
    struct device *device = &layout->devices[layout->count++];
    (void)snprintf(device->file, sizeof device->file, "%s", file);
    return true;
}

/* An included file is looked for beside the first. */
static bool add_path(struct layout *layout, struct span name, struct error *error)
{
    const char *first = layout->path_count ? layout->paths[0] : "";
    const char *slash = name.length && name.at[0] == '/' ? NULL : strrchr(first, '/');
    if (layout->path_count > MOST_INCLUDES)
        return fail(error, "%s includes more than %d files", first, MOST_INCLUDES);
    if (asprintf(&layout->paths[layout->path_count], "%.*s%.*s",
                 slash ? (int)(slash + 1 - first) : 0, first, (int)name.length, name.at) < 0)
        return fail(error, "out of memory while reading gres.conf");
    layout->path_count++;
    return true;
}

static bool take_line(struct layout *layout, struct span line, struct error *error)
{
    if (span_take_prefix(&line, "Include ") || span_take_prefix(&line, "Include\t"))
        return add_path(layout, span_trim(line), error);
    struct span nodes = words_field(line, "NodeName=");
    if (nodes.at && !words_list_has(nodes, layout->node))
        return true;
    struct span detection = words_field(line, "AutoDetect=");
    layout->reordered |=
        (detection.at && !span_is(detection, "off")) || words_field(line, "Links=").at != NULL;

    struct span files = words_field(line, "File=");
    files = files.at ? files : words_field(line, "Files=");
    if (!span_is(words_field(line, "Name="), "shard") || !files.at)
        return true;
    size_t first = layout->count;
    uint32_t shards = 0;
    if (!words_count(words_field(line, "Count="), &shards) ||
        !words_expand(files, add_device, layout))
        return fail(error, "cannot read the shards in gres.conf's line '%.*s'", (int)line.length,
                    line.at);
    for (size_t i = first; i < layout->count; i++)
        layout->devices[i].shards = shards / (uint32_t)(layout->count - first);
    return true;
}

/* Blanks the comments, and the line ends that a backslash continues. */
static void tidy(char *text)
{
    for (char *at = strchr(text, '#'); at; at = strchr(at, '#'))
        memset(at, ' ', strcspn(at, "\n"));
    for (char *at = strchr(text, '\\'); at; at = strchr(at + 1, '\\')) {
        size_t gap = 1 + strspn(at + 1, " \t\r");
        if (at[gap] == '\n')
            memset(at, ' ', gap + 1);
    }
}

static bool read_file(struct layout *layout, const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return (errno == ENOENT && path == layout->paths[0]) ||
               fail(error, "cannot read %s: %m", path);
    char *text = words_read(fd, path, error);
    close(fd);
    if (!text)
        return false;
    tidy(text);
    bool read = true;
    struct span rest = span_of(text);
    for (struct span line; read && words_next_line(&rest, &line);)
        read = take_line(layout, line, error);
    free(text);
    return read;
}

static int compare_files(const void *a, const void *b)
{
    return strverscmp(((const struct device *)a)->file, ((const struct device *)b)->file);
}

static bool pick(struct layout *layout, const struct node_gres *gres, uint32_t index,
                 uint32_t *total, struct error *error)
{
    /* Slurm gives what does not divide to the last GPUs. */
    uint32_t even =
        (gres->shards / gres->gpus) + (index >= gres->gpus - (gres->shards % gres->gpus));
    *total = even;
    if (!layout->count)
        return true;
    bool alike = true;
    for (size_t i = 1; i < layout->count; i++)
        alike &= layout->devices[i].shards == layout->devices[0].shards;
    if (!alike && (layout->reordered || layout->count != gres->gpus || index >= layout->count))
        return fail(error, "gres.conf gives this node's GPUs different counts of shards, and does "
                           "not tell which is the job's");
    qsort(layout->devices, layout->count, sizeof *layout->devices, compare_files);
    *total = layout->devices[alike ? 0 : index].shards;
    /* Among GPUs with no type, 22.05's controller hands out equal counts, whatever gres.conf says.
     * With the larger total, no card is promised twice either way. */
    if (!gres->has_types && even > *total)
        *total = even;
    return true;
}

bool gres_conf_total(const char *path, const char *node, const struct node_gres *gres,
                     uint32_t index, uint32_t *total, struct error *error)
{
    struct layout layout = {.node = node};
    bool read = add_path(&layout, span_of(path), error);
    for (size_t i = 0; read && i < layout.path_count; i++)
        read = read_file(&layout, layout.paths[i], error);
    for (size_t i = 0; i < layout.path_count; i++)
        free(layout.paths[i]);
    return read && pick(&layout, gres, index, total, error);
}
