"""Element-wise integer arithmetic and a sum in CuPy."""

import cupy
import numpy as np
from workload import UnavailableError, Workload


def load(on_cpu: bool) -> Workload:
    if not on_cpu and not cupy.cuda.is_available():
        raise UnavailableError("CuPy finds no GPU")
    arrays = np if on_cpu else cupy
    values = arrays.arange(1024 if on_cpu else 1 << 26, dtype=np.uint32)

    def step() -> int:
        nonlocal values
        for _ in range(10):
            values ^= values >> np.uint32(13)
            values *= np.uint32(1664525)
            values += np.uint32(1013904223)
        return int(values.sum())

    return Workload(f"CuPy {cupy.__version__}", step, lambda: bytes(values[::257].tobytes()))


LOADS = {"cupy": load}
