#include "report/metrics/accounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct figure account_figure(const struct tenant_row *row, struct figure figure)
{
    return row->attached && row->gpu_uuid.text[0] ? figure : known_if(true, 0);
}

static int compare(const struct tenant_row *row, const struct account *account)
{
    int order = strcmp(row->name.text, account->name.text);
    if (order == 0)
        order = (row->uid > account->uid) - (row->uid < account->uid);
    if (order == 0)
        order = strcmp(row->parent.text, account->parent.text);
    if (order == 0)
        order = strcmp(row->job.text, account->job.text);
    return order ? order : strcmp(row->gpu_uuid.text, account->gpu_uuid.text);
}

/* Of the first of the row's accounts, which differ in their pods, or where it would go. */
static size_t place_of(const struct accounts *accounts, const struct tenant_row *row)
{
    size_t low = 0;
    for (size_t high = accounts->count; low < high;) {
        size_t middle = low + ((high - low) / 2);
        if (compare(row, accounts->entries[middle]) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* One label for each user and one user for each label, whatever the user database says later. */
static struct label user_label(const struct accounts *accounts, const struct tenant_row *row)
{
    struct label user = row->user;
    if (!user.text[0])
        (void)snprintf(user.text, sizeof user.text, "%u", row->uid);
    bool taken = false;
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *other = accounts->entries[i];
        if (other->uid == row->uid)
            return other->user;
        taken |= strcmp(other->user.text, user.text) == 0;
    }
    if (taken)
        (void)snprintf(user.text, sizeof user.text, "uid:%u", row->uid);
    return user;
}

/* NULL when memory runs out. */
static struct account *account_of(struct accounts *accounts, const struct tenant_row *row,
                                  const struct pod_names *pod)
{
    size_t place = place_of(accounts, row);
    for (; place < accounts->count && compare(row, accounts->entries[place]) == 0; place++) {
        if (pod_names_compare(pod, &accounts->entries[place]->pod) == 0)
            return accounts->entries[place];
    }

    const size_t entry_bytes = sizeof(struct account *);
    struct account **entries = realloc(accounts->entries, (accounts->count + 1) * entry_bytes);
    if (!entries)
        return NULL;
    accounts->entries = entries;
    struct account *account = malloc(sizeof *account);
    if (!account)
        return NULL;
    *account = (struct account){.name = row->name,
                                .parent = row->parent,
                                .job = row->job,
                                .user = user_label(accounts, row),
                                .gpu_uuid = row->gpu_uuid,
                                .uid = row->uid,
                                .pod = *pod};
    memmove(entries + place + 1, entries + place, (accounts->count++ - place) * entry_bytes);
    entries[place] = account;
    return account;
}

static void write_labels(struct account *account, const struct metric_style *style)
{
    char index[24] = "";
    if (account->gpu_index.known)
        (void)snprintf(index, sizeof index, "%u", (unsigned)account->gpu_index.value);
    struct exposition *labels = &account->labels;
    labels->length = 0;
    labels->out_of_memory = false;
    exposition_add_label(labels, "tenant", account->name.text);
    exposition_add_label(labels, "user", account->user.text);
    if (account->parent.text[0])
        exposition_add_label(labels, "parent", account->parent.text);
    exposition_add_label(labels, "gpu", index);
    exposition_add_label(labels, "UUID", account->gpu_uuid.text);
    style_add_instance(labels, &account->instance);
    style_add_hostname(labels, style);
    if (account->job.text[0])
        exposition_add_label(labels, "hpc_job", account->job.text);
    pod_names_add_labels(labels, &account->pod, style);
}

static struct life *find_life(struct account *account, uint64_t id)
{
    for (size_t i = 0; i < account->life_count; i++) {
        if (account->lives[i].id == id)
            return &account->lives[i];
    }
    return NULL;
}

static bool add_life(struct account *account, struct life life)
{
    struct life *lives = realloc(account->lives, (account->life_count + 1) * sizeof *lives);
    if (!lives)
        return false;
    account->lives = lives;
    lives[account->life_count++] = life;
    return true;
}

#define VALUE(name, decimals, value, help) value,

static void advance(struct account *account, struct life *life, const struct tenant_row *row)
{
    const struct figure counts[TOTAL_COUNT] = {TENANT_COUNTERS(VALUE)};
    for (int i = 0; i < TOTAL_COUNT; i++) {
        struct figure count = account_figure(row, counts[i]);
        uint64_t more = excess_u64(count.value, life->counted[i]);
        life->counted[i] += more;
        struct figure *total = &account->totals[i];
        total->value += more;
        total->known = count.known || total->value > 0;
    }
}

static void forget(struct accounts *accounts, size_t place)
{
    free(accounts->entries[place]->labels.text);
    free(accounts->entries[place]->lives);
    free(accounts->entries[place]);
    memmove(accounts->entries + place, accounts->entries + place + 1,
            (--accounts->count - place) * sizeof(struct account *));
}

/* The place of the account that has counted this tenant so far, or else `count`. */
static size_t keeper_of(const struct accounts *accounts, const struct tenant_row *row)
{
    for (size_t place = place_of(accounts, row);
         place < accounts->count && compare(row, accounts->entries[place]) == 0; place++) {
        if (find_life(accounts->entries[place], row->life))
            return place;
    }
    return accounts->count;
}

/* An account that has counted only this tenant ends, and the next counts all of it. Any other keeps
 * what it has, because counters never fall. Returns how much stays counted. */
static struct life withdraw(struct accounts *accounts, size_t place, uint64_t id)
{
    struct account *account = accounts->entries[place];
    struct life *kept = find_life(account, id);
    struct life life = *kept;
    *kept = account->lives[--account->life_count];
    bool alone = account->life_count == 0;
    for (int i = 0; i < TOTAL_COUNT; i++)
        alone &= account->totals[i].value == life.counted[i];
    if (!alone)
        return life;
    forget(accounts, place);
    return (struct life){.id = id};
}

/* The kubelet may name a tenant's pod late, and forgets it early. So a tenant moves to the pod that
 * is named while it lives, and otherwise stays where it is. NULL when memory runs out. */
static struct account *settle(struct accounts *accounts, const struct snapshot *snapshot,
                              const struct tenant_row *row, bool lives)
{
    const struct pod_names *pod = pod_of_tenant(accounts->pods, snapshot, row);
    size_t place = keeper_of(accounts, row);
    struct life moved = {.id = row->life};
    if (place < accounts->count) {
        struct account *keeper = accounts->entries[place];
        if (!pod || (!lives && keeper->pod.pod[0]) || pod_names_compare(pod, &keeper->pod) == 0)
            return keeper;
        moved = withdraw(accounts, place, row->life);
    }
    struct account *account = account_of(accounts, row, pod ? pod : &(struct pod_names){0});
    return account && add_life(account, moved) ? account : NULL;
}

/* Of two live tenants with one name, both are counted, and the first gives the gauges. */
static bool enter(struct accounts *accounts, const struct snapshot *snapshot,
                  const struct tenant_row *row, bool lives, const struct metric_style *style)
{
    struct account *account = settle(accounts, snapshot, row, lives);
    if (!account)
        return false;
    struct life *life = find_life(account, row->life);
    bool moved = row->gpu_index.known &&
                 (!account->gpu_index.known || account->gpu_index.value != row->gpu_index.value);
    if (row->gpu_index.known) {
        moved |= account->instance.gpu_instance_id != row->instance.gpu_instance_id;
        account->gpu_index = row->gpu_index;
        account->instance = row->instance;
    }
    if (moved || !account->labels.length || account->labels.out_of_memory)
        write_labels(account, style);
    advance(account, life, row);
    life->goes_on = lives;
    account->seen_ns = accounts->updated_ns;
    if (lives && !account->row)
        account->row = row;
    return true;
}

/* The account that ended first, if too many have; or else `count`. */
static size_t surplus(const struct accounts *accounts)
{
    size_t ended = 0;
    size_t oldest = 0;
    for (size_t i = 0; i < accounts->count; i++) {
        const struct account *account = accounts->entries[i];
        if (!account->row && (!ended++ || account->seen_ns < accounts->entries[oldest]->seen_ns))
            oldest = i;
    }
    return ended > ACCOUNTS_MOST_ENDED ? oldest : accounts->count;
}

static void drop_ended_lives(struct account *account)
{
    for (size_t i = account->life_count; i-- > 0;) {
        if (!account->lives[i].goes_on)
            account->lives[i] = account->lives[--account->life_count];
    }
}

/* An account without a GPU has counted nothing, and ends when its tenant gets one. */
static void prune(struct accounts *accounts)
{
    for (size_t i = accounts->count; i-- > 0;) {
        drop_ended_lives(accounts->entries[i]);
        if (!accounts->entries[i]->row && !accounts->entries[i]->gpu_uuid.text[0])
            forget(accounts, i);
    }
    for (size_t place; (place = surplus(accounts)) < accounts->count;)
        forget(accounts, place);
}

bool accounts_update(struct accounts *accounts, const struct snapshot *snapshot,
                     const struct metric_style *style, int64_t now_ns, struct error *error)
{
    bool whole = true;
    accounts->updated_ns = now_ns;
    for (size_t i = 0; i < accounts->count; i++) {
        struct account *account = accounts->entries[i];
        account->row = NULL;
        for (size_t j = 0; j < account->life_count; j++)
            account->lives[j].goes_on = false;
    }
    if (!snapshot)
        return true;
    for (size_t i = 0; i < snapshot->ended_count; i++)
        whole &= enter(accounts, snapshot, &snapshot->ended[i], false, style);
    for (size_t i = 0; i < snapshot->tenant_count; i++)
        whole &= enter(accounts, snapshot, &snapshot->tenants[i], true, style);
    prune(accounts);
    return whole || fail(error, "out of memory while listing tenants");
}

void accounts_free(struct accounts *accounts)
{
    while (accounts->count)
        forget(accounts, accounts->count - 1);
    free(accounts->entries);
    accounts->entries = NULL;
}
