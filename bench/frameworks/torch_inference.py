"""Forward passes in bf16: eager, as a CUDA graph, and compiled."""

from collections.abc import Callable

import torch
from torch_common import seeded_device, torch_workload
from workload import UnavailableError, Workload

GRAPH_REPLAYS = 8


def transformer(device: torch.device) -> Callable[[], torch.Tensor]:
    """12 layers of width 768, on one sequence of 16 tokens."""
    torch.set_grad_enabled(False)
    layers = [
        torch.nn.TransformerEncoderLayer(
            768, 12, 3072, batch_first=True, device=device, dtype=torch.bfloat16
        )
        for _ in range(12)
    ]
    model = torch.nn.Sequential(*layers).eval()
    tokens = torch.randn(1, 16, 768, device=device, dtype=torch.bfloat16)
    return lambda: model(tokens)


def transformer_eager(on_cpu: bool) -> Workload:
    device = seeded_device(on_cpu)
    forward = transformer(device)
    return torch_workload(device, forward, forward)


def transformer_graph(on_cpu: bool) -> Workload:
    if on_cpu:
        raise UnavailableError("a CUDA graph needs a GPU")
    device = seeded_device(on_cpu)
    forward = transformer(device)
    # The libraries set themselves up at first use, which a capture does not allow.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        output = forward()

    # The graph holds only the addresses of the weights; the default argument keeps them alive.
    def replay(_weights: object = forward) -> None:
        for _ in range(GRAPH_REPLAYS):
            graph.replay()

    return torch_workload(device, replay, lambda: output)


def compiled(on_cpu: bool) -> Workload:
    """It has no reduction for the compiler to tune, since tuning changes the order of a sum."""
    device = seeded_device(on_cpu)
    torch.set_grad_enabled(False)
    rows, width = (8, 64) if on_cpu else (16384, 1024)
    start = torch.randn(rows, width, device=device, dtype=torch.bfloat16)
    weight = torch.randn(width, width, device=device, dtype=torch.bfloat16) / width**0.5

    def block(x: torch.Tensor) -> torch.Tensor:
        for _ in range(8):
            x = torch.tanh(x + torch.nn.functional.gelu(x @ weight))
        return x

    fused = torch.compile(block, fullgraph=True, options={"triton.autotune_pointwise": False})

    def forward() -> torch.Tensor:
        x = start
        for _ in range(16):
            x = fused(x)
        return x

    return torch_workload(device, forward, lambda: fused(start)[:256])


LOADS = {
    "transformer-eager": transformer_eager,
    "transformer-graph": transformer_graph,
    "compiled": compiled,
}
