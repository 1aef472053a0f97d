#ifndef TRANCHE_BASE_HASH_H
#define TRANCHE_BASE_HASH_H

#include <stdint.h>

/* Spreads the bits of a key over the whole word. */
static inline uint64_t hash_u64(uint64_t key)
{
    key *= UINT64_C(0x9e3779b97f4a7c15);
    key ^= key >> 32;
    key *= UINT64_C(0xd6e8feb86659fd93);
    return key ^ (key >> 32);
}

#endif
