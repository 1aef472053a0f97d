/* Nothing is kept between looks, so a fork, a closed descriptor or a tenant that ended and began
 * again needs no care. Records are read with pread, which cannot fault on a truncated file. */
#include "ledger/glance.h"

#include "ledger/file.h"
#include "ledger/filing.h"
#include "ledger/removed.h"
#include "ledger/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_own_file(int fd, struct stat *status)
{
    return file_stat(fd, status) && S_ISREG(status->st_mode) && status->st_uid == geteuid();
}

/* In two steps, so that no buffer has to hold the whole path. */
static int open_within(const char *directory, const char *file)
{
    int directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory_fd < 0)
        return -1;
    int fd = file_open_within(directory_fd, file, O_RDONLY);
    int saved_errno = errno;
    close(directory_fd);
    errno = saved_errno;
    return fd;
}

static bool read_header(struct glance *glance, const char *file, struct error *error)
{
    struct stat status = {0};
    struct record_header header = {0};
    if (!is_own_file(glance->fd, &status))
        return fail(error, "%s is not a file of yours; choose another name or state directory",
                    file);
    if (pread(glance->fd, &header, sizeof header, 0) < 0)
        return fail(error, "cannot read %s: %m", file);
    if (!record_check(&header, status.st_size, file, error))
        return false;
    glance->spec = record_spec(&header);
    glance->slots_used = header.slots_used;
    return true;
}

bool glance_open(struct glance *glance, const char *directory, const char *name, bool *absent,
                 struct error *error)
{
    const struct file_name found = filing_find(directory, name);
    const char *file = found.text;
    /* Opened anew, because a descriptor does not report the locks that it holds itself. */
    glance->fd = removed_open_inherited(name, O_RDONLY);
    if (glance->fd < 0)
        glance->fd = open_within(directory, file);
    *absent =
        glance->fd < 0 ? errno == ENOENT : !file_is_locked(glance->fd, RECORD_LEASE_BYTE, F_RDLCK);

    if (*absent)
        fail(error, "no tenant named '%s' is running", name);
    else if (glance->fd < 0)
        fail(error, "cannot read %s/%s: %m", directory, file);
    else if (read_header(glance, file, error))
        return true;
    glance_close(glance);
    return false;
}

bool glance_open_held(struct glance *glance, const struct ledger *ledger, struct error *error)
{
    glance->fd = file_reopen(ledger);
    if (glance->fd < 0)
        return fail(error, "cannot open %s again: %m", ledger->path);
    if (read_header(glance, ledger->path, error))
        return true;
    glance_close(glance);
    return false;
}

void glance_close(struct glance *glance)
{
    if (glance->fd >= 0)
        close(glance->fd);
    glance->fd = -1;
}

/* After a failed file_read. */
static bool unreadable(const struct glance *glance, struct error *error)
{
    return errno ? fail(error, "cannot read the record of tenant '%s': %m", glance->spec.name)
                 : fail(error, "the record of tenant '%s' was cut short", glance->spec.name);
}

/* Sets *index to the GPU's place in the record, or to -1. */
static bool find_gpu(const struct glance *glance, const struct gpu_uuid *uuid, int *index,
                     struct glimpse *glimpse, struct error *error)
{
    *index = -1;
    for (size_t i = 0; i < LEDGER_MOST_GPUS; i++) {
        struct record_gpu gpu;
        if (!file_read(glance->fd, &gpu, sizeof gpu,
                       offsetof(struct record, gpus) + (i * sizeof gpu)))
            return unreadable(glance, error);
        /* Entries are taken in order, and never given back. */
        if (!gpu.key)
            break;
        uint64_t words[2] = {gpu.uuid[0], gpu.uuid[1]};
        if (gpu.ready && memcmp(words, uuid->bytes, sizeof words) == 0) {
            *index = (int)i;
            glimpse->card_bytes = gpu.card_bytes;
            glimpse->limits = record_card_limits(&gpu);
            break;
        }
    }
    return true;
}

struct adder {
    int gpu;
    struct glimpse *glimpse;
    holder_visitor visit;
    void *data;
};

static void add_slot(const struct record_slot *slot, void *data)
{
    const struct adder *adder = data;
    if (slot->gpu != adder->gpu + 1)
        return;
    uint64_t used_bytes = slot_used_bytes(slot);
    adder->glimpse->used_bytes += used_bytes;
    adder->glimpse->reserved_bytes += slot->reserved_bytes;
    if (adder->visit)
        adder->visit(slot->pid, used_bytes, adder->data);
}

bool glance_at_gpu(const struct glance *glance, const struct gpu_uuid *uuid,
                   struct glimpse *glimpse, holder_visitor visit, void *data, struct error *error)
{
    struct adder adder = {.glimpse = glimpse, .visit = visit, .data = data};
    *glimpse = (struct glimpse){0};
    if (!find_gpu(glance, uuid, &adder.gpu, glimpse, error))
        return false;
    return adder.gpu < 0 || slots_visit_gpus(glance->fd, glance->slots_used, add_slot, &adder) ||
           unreadable(glance, error);
}
