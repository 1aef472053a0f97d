#ifndef TRANCHE_CLUSTER_PLUGIN_REMAINS_H
#define TRANCHE_CLUSTER_PLUGIN_REMAINS_H

/* Removes the ended records of pods' tenants. Elsewhere each user tidies their own, but a pod's
 * user may never run on this node again. */
void remains_remove(const char *state_dir);

#endif
