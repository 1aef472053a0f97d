"""Set-up shared by the loads that use PyTorch."""

from collections.abc import Callable

import torch
from workload import UnavailableError, Workload


def seeded_device(on_cpu: bool) -> torch.device:
    if not on_cpu and not torch.cuda.is_available():
        raise UnavailableError("PyTorch finds no GPU")
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    return torch.device("cpu" if on_cpu else "cuda")


def torch_workload(
    device: torch.device,
    work: Callable[[], object],
    output: Callable[[], torch.Tensor],
    version: str = f"PyTorch {torch.__version__}",
) -> Workload:
    def step() -> None:
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()

    def result() -> bytes:
        values = output().detach().cpu().double()
        if not values.isfinite().all():
            raise ArithmeticError("the result is not finite, so its digest would prove nothing")
        return bytes(values.numpy().tobytes())

    return Workload(version, step, result, torch.cuda.empty_cache)
