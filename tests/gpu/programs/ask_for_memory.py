"""Asks one framework for each of some sizes in turn, and prints which it got."""

import json
import sys

from allocators import open_allocator


def main():
    allocator = open_allocator(sys.argv[1])
    granted = [allocator.try_allocate(int(size)) is not None for size in sys.argv[2:]]
    print(json.dumps({"granted": granted}))


if __name__ == "__main__":
    main()
