/* Memory that the driver keeps to hand out again: a pool's, or a device's for graphs. A call that
 * counts on some of it reserves less than it could take. Until that call is over, the room that the
 * stock gives up, or that other calls reserved and did not use, is kept for it. The caller holds
 * session.lock. */
#ifndef TRANCHE_TENANT_MEMORY_STOCK_H
#define TRANCHE_TENANT_MEMORY_STOCK_H

#include "tenant/memory/book.h"

struct stock {
    struct charge charge;
    uint64_t reserved_bytes; /* by the calls under way, with kept_bytes */
    uint64_t relied_bytes;
    uint64_t kept_bytes;
};

/* One call's. Together they are the most that it could take. */
struct draw {
    uint64_t reserved_bytes;
    uint64_t relied_bytes;
};

/* Enters a call whose reservation has been made. */
void stock_begin(struct stock *stock, struct draw draw);

/* After the stock was set again. It gives up the reservation. */
void stock_end(struct stock *stock, struct draw draw);

/* Charges what the driver says that it holds. */
void stock_set(struct stock *stock, uint64_t bytes);

#endif
