#include "ledger/ticket.h"

#include "base/clock.h"
#include "ledger/beacon.h"
#include "ledger/directory.h"
#include "ledger/file.h"
#include "ledger/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TICKET_MAGIC UINT64_C(0x3174656b636974) /* "ticket1" */

enum {
    MOST_ATTEMPTS = 1000
};

static bool has_name(int fd)
{
    struct stat status = {0};
    return file_stat(fd, &status) && status.st_nlink > 0;
}

/* A sweep can take the file for an ended one between its making and its locking. */
static bool create(struct ticket *ticket, const char *directory)
{
    if (!file_size_is_allowed(sizeof ticket->body))
        return false;
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        (void)snprintf(ticket->path, sizeof ticket->path, "%s/%u.%d-%llx" TICKET_SUFFIX, directory,
                       geteuid(), getpid(), (unsigned long long)clock_now_ns());
        ticket->fd = file_open(ticket->path, O_RDWR | O_CREAT | O_EXCL);
        if (ticket->fd < 0 && errno != EEXIST)
            return false;
        ticket->posted = ticket->fd >= 0;
        if (ticket->posted && file_lock(ticket->fd, RECORD_LEASE_BYTE, F_RDLCK) &&
            has_name(ticket->fd)) {
            beacon_light(ticket->path, ticket_as_seen(ticket).inode, BEACON_TICKET_PLACE);
            return fchmod(ticket->fd, 0644) == 0;
        }
        ticket_withdraw(ticket);
    }
    return false;
}

/* A reader may see part of a write. That loses no claim: a run looks for rivals after each change
 * but its grant, and the grant changes only `stage`, which is one byte. */
bool ticket_post(struct ticket *ticket, const char *directory, int64_t life_ns, struct error *error)
{
    /* logind's RemoveIPC deletes a user's files in /dev/shm at logout. */
    if (ticket->posted && !has_name(ticket->fd))
        ticket_withdraw(ticket);
    if (!ticket->posted && !directory_make(directory, error))
        return false;

    if (ticket->body.stage != TICKET_GRANTED)
        ticket->body.lapses_ns = clock_now_ns() + life_ns;
    struct ticket_body body = ticket->body;
    body.magic = TICKET_MAGIC;
    if ((ticket->posted || create(ticket, directory)) &&
        pwrite(ticket->fd, &body, sizeof body, 0) == (ssize_t)sizeof body)
        return true;
    return fail(error,
                "cannot use %s: %m; fix that, or set TRANCHE_STATE_DIR to a writable directory",
                directory);
}

void ticket_withdraw(struct ticket *ticket)
{
    if (!ticket->posted)
        return;
    unlink(ticket->path);
    ticket->posted = false;
    close(ticket->fd);
    beacon_put_out_all();
}

struct visit {
    const struct ticket *own;
    ticket_visitor visitor;
    void *data;
};

static bool counts(const struct ticket_body *body, int64_t before_ns)
{
    if (body->magic != TICKET_MAGIC || body->card_count > TICKET_MOST_CARDS ||
        body->memory_ppm > WHOLE_PPM || body->compute_ppm > WHOLE_PPM ||
        body->guarantee_ppm > WHOLE_PPM || body->priority > PRIORITY_HIGH ||
        body->sms_ppm > WHOLE_PPM)
        return false;
    if (body->stage == TICKET_GRANTED)
        return true;
    return (body->stage == TICKET_WAITING || body->stage == TICKET_CLAIMING) &&
           body->lapses_ns >= before_ns &&
           body->lapses_ns <= clock_now_ns() + TICKET_LONGEST_LIFE_NS;
}

static void visit_ticket(const char *path, int fd, void *data)
{
    const struct visit *visit = data;
    if (fd < 0 || (visit->own && strcmp(path, visit->own->path) == 0))
        return;
    struct ticket_view view = {0};
    struct stat status = {0};
    /* The clock is read first, so that a claim which we pass over had lapsed before its grant. */
    int64_t before_ns = clock_now_ns();
    if (pread(fd, &view.body, sizeof view.body, 0) < TICKET_LEAST_BYTES ||
        !counts(&view.body, before_ns) || !file_stat(fd, &status))
        return;
    view.body.name[sizeof view.body.name - 1] = '\0';
    view.body.guarantor[sizeof view.body.guarantor - 1] = '\0';
    view.body.sms_holder[sizeof view.body.sms_holder - 1] = '\0';
    view.uid = status.st_uid;
    view.inode = status.st_ino;
    int directory_fd = beacon_open_directory(path);
    int32_t pid = beacon_find(directory_fd, view.inode, BEACON_TICKET_PLACE);
    beacon_close_directory(directory_fd);
    view.body.pid = pid ? pid : view.body.pid;
    visit->visitor(&view, visit->data);
}

bool ticket_visit(const char *directory, const struct ticket *own, ticket_visitor visit, void *data,
                  struct error *error)
{
    return directory_sweep_tickets(directory, visit_ticket, &(struct visit){own, visit, data},
                                   error);
}

bool ticket_precedes(const struct ticket_view *a, const struct ticket_view *b)
{
    if (a->body.arrived_ns != b->body.arrived_ns)
        return a->body.arrived_ns < b->body.arrived_ns;
    return a->inode < b->inode;
}

bool ticket_is_for(const struct ticket_body *body, const struct gpu_uuid *uuid)
{
    for (size_t i = 0; i < body->card_count; i++) {
        if (gpu_uuid_equal(&body->cards[i], uuid))
            return body->stage == TICKET_WAITING || ((body->claimed >> i) & 1);
    }
    return false;
}

struct limits ticket_limits(const struct ticket_body *body)
{
    return (struct limits){.memory_bytes = body->memory_bytes,
                           .memory_ppm = body->memory_ppm,
                           .compute_ppm = body->compute_ppm,
                           .guarantee_ppm = body->guarantee_ppm,
                           .priority = body->priority,
                           .sms_count = body->sms_count,
                           .sms_ppm = body->sms_ppm};
}

bool ticket_is_ours(const struct ticket_view *view, const char *name)
{
    return view->uid == geteuid() && strcmp(view->body.name, name) == 0;
}

bool ticket_guarantee_is_ours(const struct ticket_view *view, const char *guarantor)
{
    return view->uid == geteuid() && strcmp(view->body.guarantor, guarantor) == 0;
}

bool ticket_sms_are_ours(const struct ticket_view *view, const char *holder)
{
    return view->uid == geteuid() && strcmp(view->body.sms_holder, holder) == 0;
}

struct ticket_view ticket_as_seen(const struct ticket *ticket)
{
    struct stat status = {0};
    if (ticket->posted)
        file_stat(ticket->fd, &status);
    return (struct ticket_view){ticket->body, geteuid(), status.st_ino};
}
