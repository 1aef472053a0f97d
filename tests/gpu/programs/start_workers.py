"""Starts two workers that each hold GPU memory, prints their ids, and waits for a line."""

import json
import multiprocessing
import sys

WORKER_BYTES = 512 * 2**20
PATIENCE_S = 45


def hold_memory(barrier):
    import torch

    held = torch.ones(WORKER_BYTES, dtype=torch.uint8, device="cuda")
    barrier.wait(PATIENCE_S)
    barrier.wait(PATIENCE_S)
    assert held[-1].item() == 1


def main():
    context = multiprocessing.get_context(sys.argv[1])
    barrier = context.Barrier(3)
    workers = [context.Process(target=hold_memory, args=(barrier,)) for _ in range(2)]
    for worker in workers:
        worker.start()
    barrier.wait(PATIENCE_S)
    print(json.dumps([worker.pid for worker in workers]), flush=True)
    sys.stdin.readline()
    barrier.wait(PATIENCE_S)
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    main()
