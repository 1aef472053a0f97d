#ifndef TRANCHE_BASE_UTF8_H
#define TRANCHE_BASE_UTF8_H

/* Some editors put it at the start of a file. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

#endif
