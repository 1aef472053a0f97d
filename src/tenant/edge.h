/* Events that end a thread's open stretches when it stops launching, to sleep or to wait. */
#ifndef TRANCHE_TENANT_EDGE_H
#define TRANCHE_TENANT_EDGE_H

#include "tenant/lane.h"

/* Closes each of this thread's lanes that can take an event without holding other work up. */
void edges_close_thread(void);

/* Returns once no thread is adding such an event to the stream, or with NULL to any, a probe's
 * included. The caller holds meter_lock, which is released meanwhile and then keeps new ones from
 * starting. */
void edges_await(CUstream stream);

#endif
