"""Replays a CUDA graph that allocates a temporary and its output, 256 MiB each, on new inputs."""

import json
import sys

import torch


def main():
    values = torch.zeros(2**26, device="cuda")
    # Kernels are loaded at first use, which is best kept out of a capture.
    assert (values * 2 + 1).max().item() == 1
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = values * 2 + 1
    ranges = []
    for value in range(int(sys.argv[1])):
        values.fill_(value)
        graph.replay()
        ranges.append([output.min().item(), output.max().item()])
    print(json.dumps({"backend": torch.cuda.get_allocator_backend(), "ranges": ranges}))


if __name__ == "__main__":
    main()
