/* Waiting and waking. No function changes errno. */
#ifndef TRANCHE_BASE_FUTEX_H
#define TRANCHE_BASE_FUTEX_H

#include <stdatomic.h>
#include <stdint.h>

#define FUTEX_FOREVER INT64_C(-1)

/* Sleeps while *word is `expected`. It may return early, so callers check again. */
void futex_wait(atomic_uint *word, unsigned expected, int64_t timeout_ns);
void futex_wake_one(atomic_uint *word);
void futex_wake_all(atomic_uint *word);

/* The same between processes, on a word of a mapped file. Only the kernel touches the word, so the
 * file may be cut short: the wait then lasts for its timeout. */
void futex_wait_shared(const void *word, unsigned expected, int64_t timeout_ns);
void futex_wake_shared(const void *word);

#endif
