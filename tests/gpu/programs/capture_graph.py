"""Captures CUDA graphs right after a burst of work, while a capped tenant is in debt."""

import json
import time

import torch

LAUNCHES = 300
REPLAYS = 5


def main():
    counter = torch.zeros(1024, dtype=torch.int64, device="cuda")
    ballast = torch.zeros(2**26, device="cuda")
    counter.add_(0)
    counts = {}
    for mode in ("global", "thread_local", "relaxed"):
        for _ in range(1000):
            ballast.add_(1)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode=mode):
            for _ in range(LAUNCHES):
                counter.add_(1)
            # Leaves time for a helper thread to make a call that would spoil the capture.
            time.sleep(0.1)
        for _ in range(REPLAYS):
            graph.replay()
        counts[mode] = sorted(set(counter.tolist()))
        counter.zero_()
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
