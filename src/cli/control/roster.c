#include "cli/control/roster.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void add(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    struct roster *roster = data;
    if (!view) {
        roster->unreadable = *unreadable;
        return;
    }
    struct roster_entry *grown = realloc(roster->entries, (roster->count + 1) * sizeof *grown);
    roster->out_of_memory |= !grown;
    if (!grown)
        return;
    roster->entries = grown;
    grown[roster->count++] = (struct roster_entry){.uid = view->uid, .spec = view->spec};
}

static void add_removed(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    struct roster *roster = data;
    struct stat status;
    size_t count = roster->count;
    if (view && roster_find(roster, view->uid, view->spec.name))
        return;
    add(view, unreadable, data);
    if (view && roster->count > count && fstat(view->fd, &status) == 0) {
        roster->entries[count].is_removed = true;
        roster->entries[count].gid = status.st_gid;
    }
}

static int by_user_and_name(const void *first, const void *second)
{
    const struct roster_entry *a = first;
    const struct roster_entry *b = second;
    if (a->uid != b->uid)
        return a->uid < b->uid ? -1 : 1;
    return strcmp(a->spec.name, b->spec.name);
}

bool roster_take(struct roster *roster, const char *directory, struct error *error)
{
    *roster = (struct roster){0};
    if (!ledger_visit(directory, add, roster, error))
        return false;
    ledger_visit_removed(directory, false, add_removed, roster);
    if (roster->count > 1)
        qsort(roster->entries, roster->count, sizeof *roster->entries, by_user_and_name);
    return !roster->out_of_memory || fail(error, "out of memory while listing tenants");
}

void roster_free(struct roster *roster)
{
    free(roster->entries);
    *roster = (struct roster){0};
}

const struct roster_entry *roster_find(const struct roster *roster, uint32_t uid, const char *name)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->entries[i].uid == uid && strcmp(roster->entries[i].spec.name, name) == 0)
            return &roster->entries[i];
    }
    return NULL;
}

/* Entries are kept by moving them to the front, once each, so a damaged chain of parents ends. */
static void keep(struct roster *roster, size_t *kept, size_t index)
{
    struct roster_entry entry = roster->entries[index];
    memmove(&roster->entries[*kept + 1], &roster->entries[*kept], (index - *kept) * sizeof entry);
    roster->entries[(*kept)++] = entry;
}

void roster_keep_nested(struct roster *roster, uint32_t uid, const char *name)
{
    size_t kept = 0;
    for (size_t done = 0; done <= kept; done++) {
        const char *parent = done ? roster->entries[done - 1].spec.name : name;
        for (size_t i = kept; i < roster->count; i++) {
            const struct roster_entry *entry = &roster->entries[i];
            if (entry->uid == uid && strcmp(entry->spec.parent, parent) == 0 &&
                strcmp(entry->spec.name, name) != 0)
                keep(roster, &kept, i);
        }
    }
    roster->count = kept;
}

void roster_keep_enclosing(struct roster *roster, uint32_t uid, const struct tenant_spec *inner)
{
    size_t kept = 0;
    for (const char *parent = inner->parent; parent[0] && strcmp(parent, inner->name) != 0;) {
        const struct roster_entry *entry = roster_find(roster, uid, parent);
        if (!entry || entry < roster->entries + kept)
            break;
        keep(roster, &kept, (size_t)(entry - roster->entries));
        parent = roster->entries[kept - 1].spec.parent;
    }
    roster->count = kept;
}
