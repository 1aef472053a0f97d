#include "cli/control/target.h"

#include "base/log.h"
#include "cli/commands.h"
#include "cli/control/outcome.h"
#include "cli/control/owner.h"
#include "cli/state_dir.h"
#include "config/config.h"
#include "config/text.h"
#include "ledger/file.h"
#include "ledger/record.h"
#include "report/label.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void on_cut_short(int number)
{
    static const char line[] = "tranche: the tenant's record was cut short; end that tenant's "
                               "processes and start it again\n";
    (void)number;
    (void)!write(STDERR_FILENO, line, sizeof line - 1);
    _exit(EXIT_OWN_FAILURE);
}

static bool take_owners_ids(const struct target *target)
{
    return setegid(target->borrowed_gid) == 0 && seteuid(target->uid) == 0;
}

static bool take_callers_ids(const struct target *target)
{
    return seteuid(0) == 0 && setegid(target->callers_gid) == 0;
}

/* Both changes have worked before, and going on as the wrong user is never safe. */
static void insist(bool changed)
{
    if (changed)
        return;
    log_line(LOG_ERROR, "cannot change between root and the tenant's owner: %s", strerror(errno));
    _exit(EXIT_OWN_FAILURE);
}

void target_become_caller(const struct target *target)
{
    if (target->borrowed)
        insist(take_callers_ids(target));
}

void target_become_owner(const struct target *target)
{
    if (target->borrowed && geteuid() != target->uid)
        insist(take_owners_ids(target));
}

/* The group is the directory's, which may be what lets the owner in. A removed record is reached
 * through /proc, which asks for the group of its processes. */
static bool borrow_owner(struct target *target, const struct roster_entry *entry,
                         struct error *error)
{
    struct stat directory;
    if (target->uid == geteuid())
        return true;
    target->callers_gid = getegid();
    target->borrowed_gid = stat(target->directory, &directory) == 0 ? directory.st_gid : getegid();
    if (entry && entry->is_removed)
        target->borrowed_gid = entry->gid;
    target->borrowed = take_owners_ids(target);
    if (target->borrowed)
        return true;
    return fail(error, "cannot act as user %s: %m; run the command as that user",
                label_of_user(target->uid).text);
}

bool target_map(const struct target *target, const char *name, struct ledger *ledger, bool *absent,
                struct error *error)
{
    struct tenant_spec spec = {0};
    memcpy(spec.name, name, strnlen(name, sizeof spec.name - 1));
    if (!ledger_open(ledger, target->directory, &spec, LEDGER_JOIN, absent, error))
        return false;
    /* A command that is slow or stopped must not keep the tenant's promises alive. */
    file_lock(ledger->lease_fd, RECORD_LEASE_BYTE, F_UNLCK);
    fcntl(ledger->lease_fd, F_SETFD, FD_CLOEXEC);
    return true;
}

static bool hold(struct target *target, const char *name, bool *absent, struct error *error)
{
    if (!target_map(target, name, &target->ledger, absent, error) ||
        !command_lock_take(&target->lock, &target->ledger, LOCK_TO_CHANGE_TENANT, error))
        return false;
    *absent = !target_is_alive(target);
    return !*absent || fail(error, "tenant %s has ended", quote(name).text);
}

/* Inside a share, a name can only mean one of the share's tenants. */
static bool locate(struct target *target, char name[TENANT_NAME_BYTES], struct error *error)
{
    struct site site;
    struct error mistake;
    if (!site_read_common(&site, &mistake)) {
        if (site.has_share)
            return fail(error, "%s", mistake.text);
        log_line(LOG_WARN, "warning: %s", mistake.text);
    }
    share_qualify(&site.share, name);
    target->guarded = site.has_share || geteuid() != 0;
    return state_dir_of_site(&site, target->directory, error);
}

bool target_open(struct target *target, const char *given, const char *user, struct error *error)
{
    char name[TENANT_NAME_BYTES];
    struct roster roster = {0};
    bool absent = false;
    *target = (struct target){0};
    if (!given[0])
        return fail(error, "the tenant's name is empty; 'tranche status' lists the tenants");
    /* The record is mapped, and its owner can truncate it. */
    (void)signal(SIGBUS, on_cut_short);
    outcome_expect();
    bool opened = config_apply_log_level(error) &&
                  config_parse_name("the tenant's name", given, name, error) &&
                  locate(target, name, error) && roster_take(&roster, target->directory, error) &&
                  owner_find(&roster, name, user, &target->uid, error) &&
                  borrow_owner(target, roster_find(&roster, target->uid, name), error) &&
                  hold(target, name, &absent, error);
    target->guarded &= opened && ledger_spec(&target->ledger).role == ROLE_SHARE;
    if (!opened)
        target_close(target);
    bool any_user = !user && geteuid() == 0;
    if (absent && !roster_find(&roster, target->uid, name))
        owner_refuse_unknown(&roster, name, target->uid, any_user, error);
    if (absent)
        owner_explain_waiting(target->directory, name, target->uid, any_user, error);
    roster_free(&roster);
    return opened;
}

bool target_open_nested(struct target *nested, const struct target *outer, const char *name,
                        bool *absent, struct error *error)
{
    *nested = (struct target){.uid = outer->uid};
    memcpy(nested->directory, outer->directory, sizeof nested->directory);
    if (hold(nested, name, absent, error))
        return true;
    target_close(nested);
    return false;
}

void target_close(struct target *target)
{
    target_become_owner(target);
    command_lock_release(&target->lock);
    ledger_close(&target->ledger);
    target_become_caller(target);
    target->borrowed = false;
}

bool target_is_alive(const struct target *target)
{
    return file_is_locked(target->ledger.lease_fd, RECORD_LEASE_BYTE, F_RDLCK);
}

struct owner_suffix target_owner_suffix(const struct target *target)
{
    struct owner_suffix suffix = {""};
    if (target->borrowed)
        (void)snprintf(suffix.text, sizeof suffix.text, " of %s", label_of_user(target->uid).text);
    return suffix;
}

bool target_list_nested(const struct target *target, struct roster *nested, struct error *error)
{
    if (!roster_take(nested, target->directory, error))
        return false;
    roster_keep_nested(nested, target->uid, ledger_spec(&target->ledger).name);
    return true;
}

bool target_list_enclosing(const struct target *target, struct roster *enclosing,
                           struct error *error)
{
    struct tenant_spec spec = ledger_spec(&target->ledger);
    if (!roster_take(enclosing, target->directory, error))
        return false;
    roster_keep_enclosing(enclosing, target->uid, &spec);
    return true;
}

bool target_lock_family(const struct target *target, struct command_lock *lock, struct error *error)
{
    struct roster enclosing;
    struct ledger outermost = {0};
    bool locked =
        target_list_enclosing(target, &enclosing, error) &&
        (!enclosing.count || target_map(target, enclosing.entries[enclosing.count - 1].spec.name,
                                        &outermost, NULL, error)) &&
        command_lock_take(lock, enclosing.count ? &outermost : &target->ledger,
                          LOCK_TO_CHANGE_FAMILY, error);
    ledger_close(&outermost);
    roster_free(&enclosing);
    return locked;
}

static bool refuse_older(const char *name, struct error *error)
{
    return fail(error,
                "tenant %s was started by an older release of Tranche, and would not heed a "
                "change; start it again with this one",
                quote(name).text);
}

bool target_check_heeds(const struct target *target, struct error *error)
{
    struct tenant_view view;
    if (!ledger_view(&target->ledger, &view, error))
        return false;
    if (!view.spec.controllable)
        return refuse_older(view.spec.name, error);

    struct roster nested;
    bool heeds = target_list_nested(target, &nested, error);
    for (size_t i = 0; heeds && i < nested.count; i++) {
        const struct tenant_spec *spec = &nested.entries[i].spec;
        heeds = spec->controllable || refuse_older(spec->name, error);
    }
    roster_free(&nested);
    if (!heeds || !view.heedless_pid)
        return heeds;
    return fail(error,
                "process %d of tenant %s runs under an older release of Tranche, and would not "
                "heed a change; end it, or start it again with this one",
                view.heedless_pid, quote(view.spec.name).text);
}
