/* The shares that a plugin has given, until their pods have ended.
 *
 * The kubelet says neither whose a share is nor when it is given back, and its list of pods leaves
 * out init containers. But it keeps a pod's units, an init container's too, for that pod until it
 * ends. So a share has ended when the pod that was seen with any of its units has gone, or when the
 * kubelet calls any of them free. A share of which neither is known stays. */
#ifndef TRANCHE_CLUSTER_PLUGIN_BOOK_H
#define TRANCHE_CLUSTER_PLUGIN_BOOK_H

#include "cluster/plugin/deed.h"
#include "cluster/plugin/inventory.h"

#include <kubelet.pb-c.h>

/* Fill in the first three, and zero the rest. */
struct book {
    const struct offer *offer;
    const struct inventory *inventory;
    void (*on_freed)(const struct deed *deed);
    size_t count;
    struct deed *deeds;
};

/* Takes up the shares of an earlier run. */
bool book_load(struct book *book, struct error *error);

/* Refuses units of a card whose running pods were given units of another size. */
bool book_check_unit(const struct book *book, const struct unit_set *units, struct error *error);

/* Writes a new share, in place of any with the same units. */
bool book_give(struct book *book, const struct unit_set *units, const struct limits *limits,
               struct error *error);

/* Sees to it that a container's share is there: as it was given, or else on today's terms. */
bool book_restore(struct book *book, const struct unit_set *units, struct error *error);

/* Frees the shares that have any of these units, which no pod holds. */
void book_free_within(struct book *book, const struct unit_set *vacant);

/* Takes the kubelet's list, as asked for at that time, or NULL when none came. It does all that it
 * can, and the error is the last one. */
bool book_reconcile(struct book *book, const Kubelet__PodList *list, int64_t asked_ns,
                    struct error *error);

/* The files stay. */
void book_close(struct book *book);

#endif
