#ifndef TRANCHE_BASE_HASH_H
#define TRANCHE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Spreads the bits of a key over the whole word. */
static inline uint64_t hash_u64(uint64_t key)
{
    key *= UINT64_C(0x9e3779b97f4a7c15);
    key ^= key >> 32;
    key *= UINT64_C(0xd6e8feb86659fd93);
    return key ^ (key >> 32);
}

/* Of the text up to its terminator, or of `most_bytes` of it. Records hold such sums. */
static inline uint64_t hash_text(uint64_t seed, const char *text, size_t most_bytes)
{
    for (size_t i = 0; i < most_bytes && text[i]; i++)
        seed = (seed ^ (unsigned char)text[i]) * UINT64_C(0x100000001b3);
    return hash_u64(seed);
}

#endif
