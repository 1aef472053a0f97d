#include "cluster/plugin/book.h"

#include "base/clock.h"
#include "cluster/kubelet/pods.h"
#include "cluster/plugin/placement.h"
#include "cluster/plugin/remains.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DEEDS = 2048,
    /* A kubelet that has just started lists no pods until it hears from the API server. */
    MISSES_OF_THE_ENDED = 6
};

static struct deed *find(const struct book *book, const struct unit_set *units)
{
    for (size_t i = 0; i < book->count; i++) {
        const struct unit_set *held = &book->deeds[i].units;
        if (strcmp(held->card.text, units->card.text) == 0 &&
            memcmp(held->bits, units->bits, sizeof held->bits) == 0)
            return &book->deeds[i];
    }
    return NULL;
}

static bool has_room(const struct book *book)
{
    return book->count < MOST_DEEDS;
}

static void take_up(const struct deed *deed, void *data)
{
    struct book *book = data;
    if (has_room(book))
        book->deeds[book->count++] = *deed;
}

bool book_load(struct book *book, struct error *error)
{
    book->deeds = calloc(MOST_DEEDS, sizeof *book->deeds);
    return book->deeds ? deeds_read(&book->offer->stage, take_up, book, error)
                       : fail(error, "out of memory");
}

bool book_check_unit(const struct book *book, const struct unit_set *units, struct error *error)
{
    for (size_t i = 0; i < book->count; i++) {
        const struct deed *deed = &book->deeds[i];
        uint64_t unit_bytes = deed->limits.memory_bytes / deed->units.count;
        if (deed->pod[0] && unit_bytes != book->offer->unit_bytes &&
            strcmp(deed->units.card.text, units->card.text) == 0)
            return fail(error,
                        "the pod %s holds units of %s on %s, and the unit is now %s; end that pod, "
                        "or set --unit back",
                        deed->pod, format_bytes(unit_bytes).text, units->card.text,
                        format_bytes(book->offer->unit_bytes).text);
    }
    return true;
}

bool book_give(struct book *book, const struct unit_set *units, const struct limits *limits,
               struct error *error)
{
    struct deed *deed = find(book, units);
    if (!deed && !has_room(book))
        return fail(error, "%d shares are out, and there can be no more", MOST_DEEDS);
    /* Entered before it is written, so that what a failure leaves is removed in its turn. */
    deed = deed ? deed : &book->deeds[book->count++];
    *deed = (struct deed){.units = *units, .limits = *limits, .touched_ns = clock_now_ns()};
    units_tenant_name(units, deed->name);
    return deed_write(deed, &book->offer->stage, error);
}

bool book_restore(struct book *book, const struct unit_set *units, struct error *error)
{
    struct limits limits;
    struct deed *deed = find(book, units);
    if (!deed)
        return placement_limits(units, book->inventory, book->offer, &limits, error) &&
               book_give(book, units, &limits, error);
    deed->touched_ns = clock_now_ns();
    deed->misses = 0;
    return deed_write(deed, &book->offer->stage, error);
}

/* One that cannot be removed stays, for the next try. */
static bool free_deed(struct book *book, size_t place, struct error *error)
{
    if (!deed_remove(&book->deeds[place], &book->offer->stage, error))
        return false;
    book->on_freed(&book->deeds[place]);
    book->deeds[place] = book->deeds[--book->count];
    return true;
}

void book_free_within(struct book *book, const struct unit_set *vacant)
{
    struct error ignored;
    for (size_t i = book->count; i-- > 0;) {
        if (units_overlap(&book->deeds[i].units, vacant))
            (void)free_deed(book, i, &ignored);
    }
}

/* Kubernetes allows no other characters in these names. */
static void name_pod(const Kubelet__Pod *pod, char name[DEED_POD_BYTES])
{
    (void)snprintf(name, DEED_POD_BYTES, "%s/%s", pod->space, pod->name);
    for (char *at = name; *at; at++)
        *at = (char)(*at > ' ' && *at <= '~' ? *at : '?');
}

/* A list says nothing of a share that was given after it was asked for. A share that only overlaps
 * the container's is its pod's init container's, or was left by a pod before it. */
static bool note_holder(struct book *book, const Kubelet__Pod *pod, const struct unit_set *units,
                        int64_t asked_ns, struct error *error)
{
    char name[DEED_POD_BYTES];
    name_pod(pod, name);
    bool noted = find(book, units) || book_restore(book, units, error);
    const struct deed *own = find(book, units);
    for (struct deed *deed = book->deeds; deed < book->deeds + book->count; deed++) {
        if (deed->touched_ns > asked_ns || !units_overlap(&deed->units, units))
            continue;
        if (strcmp(deed->pod, name) != 0 && (deed == own || !deed->pod[0])) {
            memcpy(deed->pod, name, sizeof name);
            noted &= deed_write(deed, &book->offer->stage, error);
        }
        if (strcmp(deed->pod, name) == 0)
            deed->misses = 0;
    }
    return noted;
}

bool book_reconcile(struct book *book, const Kubelet__PodList *list, int64_t asked_ns,
                    struct error *error)
{
    bool done = true;
    for (struct deed *deed = book->deeds; deed < book->deeds + book->count; deed++)
        deed->misses = list && deed->pod[0] && deed->touched_ns <= asked_ns ? deed->misses + 1 : 0;
    for (size_t i = 0; list && i < list->n_pods; i++) {
        const Kubelet__Pod *pod = list->pods[i];
        for (size_t j = 0; j < pod->n_containers; j++) {
            struct unit_set units;
            if (pods_units_of(pod->containers[j], book->offer->resource, &units))
                done &= note_holder(book, pod, &units, asked_ns, error);
        }
    }
    for (size_t i = book->count; i-- > 0;) {
        if (book->deeds[i].misses >= MISSES_OF_THE_ENDED)
            done &= free_deed(book, i, error);
    }
    remains_remove(book->offer->stage.state_dir);
    return done;
}

void book_close(struct book *book)
{
    free(book->deeds);
    book->deeds = NULL;
    book->count = 0;
}
