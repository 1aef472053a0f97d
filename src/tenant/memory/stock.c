#include "tenant/memory/stock.h"

/* Of room that is about to be given up, keeps what the calls under way may need. */
static void keep(struct stock *stock, uint64_t freed_bytes)
{
    uint64_t bytes = min_u64(stock->kept_bytes + freed_bytes, stock->relied_bytes);
    if (bytes == stock->kept_bytes)
        return;
    book_keep_reserved(stock->charge.device, excess_u64(bytes, stock->kept_bytes));
    book_unreserve(stock->charge.device, excess_u64(stock->kept_bytes, bytes));
    stock->reserved_bytes += bytes - stock->kept_bytes;
    stock->kept_bytes = bytes;
}

void stock_begin(struct stock *stock, struct draw draw)
{
    stock->reserved_bytes += draw.reserved_bytes;
    stock->relied_bytes += draw.relied_bytes;
    book_of(stock->charge.device)->begun_draw_bytes += draw.reserved_bytes + draw.relied_bytes;
}

void stock_end(struct stock *stock, struct draw draw)
{
    book_of(stock->charge.device)->ended_draw_bytes += draw.reserved_bytes + draw.relied_bytes;
    stock->relied_bytes -= draw.relied_bytes;
    keep(stock, draw.reserved_bytes);
    stock->reserved_bytes -= draw.reserved_bytes;
    book_unreserve(stock->charge.device, draw.reserved_bytes);
}

void stock_set(struct stock *stock, uint64_t bytes)
{
    struct charge change = stock->charge;
    change.bytes = excess_u64(bytes, stock->charge.bytes);
    book_add(change);
    change.bytes = excess_u64(stock->charge.bytes, bytes);
    keep(stock, change.bytes);
    book_remove(change);
    stock->charge.bytes = bytes;
}
