"""Fails, and says why, unless this Python can run the tests on a real GPU."""

import ctypes
import importlib.util
import sys


def obstacle() -> str | None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return f"no NVIDIA driver was found ({error})"
    result = driver.cuInit(0)
    if result != 0:
        return f"the driver found no usable GPU (cuInit returned {result})"
    if importlib.util.find_spec("pytest") is None:
        return f"pytest is missing; install it with: {sys.executable} -m pip install pytest"
    return None


if __name__ == "__main__":
    if reason := obstacle():
        sys.exit(f"Cannot test on a GPU: {reason}. `make test` needs none.")
