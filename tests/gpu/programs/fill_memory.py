"""Allocates with one framework until it is refused, frees everything, and does so again."""

import json
import sys

from allocators import open_allocator

# Far over any quota in the tests, so that a quota which does not hold cannot fill the card.
MOST_BYTES = 8 * 2**30


def fill(allocator, chunk_bytes):
    chunks = []
    while len(chunks) * chunk_bytes < MOST_BYTES:
        chunk = allocator.try_allocate(chunk_bytes)
        if chunk is None:
            break
        chunks.append(chunk)
    return len(chunks) * chunk_bytes


def main():
    allocator = open_allocator(sys.argv[1])
    free_bytes, *totals = allocator.view()
    held_bytes = []
    for _ in range(2):
        held_bytes.append(fill(allocator, int(sys.argv[2])))
        allocator.release()
    print(json.dumps({"free_bytes": free_bytes, "totals": totals, "held_bytes": held_bytes}))


if __name__ == "__main__":
    main()
