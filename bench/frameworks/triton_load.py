"""A Triton kernel that scrambles integers in place. On a CPU it needs TRITON_INTERPRET=1."""

import torch
import triton
import triton.language as tl
from torch_common import seeded_device, torch_workload
from workload import Workload

BLOCK = 1024


@triton.jit  # type: ignore[untyped-decorator]
def scramble(values, block: tl.constexpr):  # type: ignore[no-untyped-def]
    places = values + tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(places)
    tl.store(places, (x ^ (x >> 13)) * 1664525 + 1013904223)


def load(on_cpu: bool) -> Workload:
    device = seeded_device(on_cpu)
    blocks = 1 if on_cpu else 65536
    values = torch.arange(blocks * BLOCK, dtype=torch.int32, device=device)

    def work() -> None:
        for _ in range(50):
            scramble[(blocks,)](values, block=BLOCK)

    return torch_workload(device, work, lambda: values[::257], f"Triton {triton.__version__}")


LOADS = {"triton": load}
