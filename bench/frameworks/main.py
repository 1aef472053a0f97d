"""Runs one framework load, speaking the same JSON lines as the synthetic ones.

It imports the framework and waits for a line on stdin. It then warms up, reports a digest of what
it computed, and then works for as many seconds as each further line says. So the slow starts of
many loads can overlap while only one works on the GPU at any measured time. A second word on such a
line names the CPU core to work on. The line "steps N" has it do N steps and report a new digest.
"""

import argparse
import hashlib
import importlib
import json
import os
import sys
import time

from workload import UnavailableError, Workload

MODULES = {
    "resnet50": "torch_training",
    "data-loader": "torch_training",
    "transformer-graph": "torch_inference",
    "transformer-eager": "torch_inference",
    "compiled": "torch_inference",
    "triton": "triton_load",
    "jax": "jax_load",
    "cupy": "cupy_load",
}

# JAX would take three quarters of the card, and each compiler would start a process for each core.
DEFAULT_ENVIRONMENT = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "OMP_NUM_THREADS": "2",
}


def say(**message: object) -> None:
    print(json.dumps(message), flush=True)


def listen() -> str:
    return sys.stdin.readline() or sys.exit("stdin ended before the load was told to go on")


def run(workload: Workload, seconds: float) -> None:
    start = time.monotonic()
    ends: list[float] = []
    while len(ends) < 2 or ends[-1] < start + seconds:
        workload.step()
        ends.append(time.monotonic())
    say(start=start, timelines=[ends])


def digest_of(workload: Workload) -> str:
    return hashlib.sha256(workload.result()).hexdigest()[:16]


def run_steps(workload: Workload, count: int) -> None:
    start = time.monotonic()
    ends = []
    for _ in range(count):
        workload.step()
        ends.append(time.monotonic())
    say(start=start, timelines=[ends], digest=digest_of(workload))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MODULES)
    parser.add_argument("--cpu", action="store_true", help="try the code out, small, with no GPU")
    options = parser.parse_args()
    for name, value in DEFAULT_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    try:
        module = importlib.import_module(MODULES[options.name])
        listen()
        workload: Workload = module.LOADS[options.name](options.cpu)
    except (ModuleNotFoundError, UnavailableError) as error:
        say(skipped=str(error))
        return
    for _ in range(3):
        workload.step()
    digest = digest_of(workload)
    workload.release()
    say(ready=True, digest=digest, version=workload.version)
    for line in sys.stdin:
        if line.startswith("steps "):
            run_steps(workload, int(line.split()[1]))
            continue
        seconds, *cpus = line.split()
        if cpus:
            # This thread only: those of the driver and of a limiter stay where they would be.
            os.sched_setaffinity(0, map(int, cpus))
        run(workload, float(seconds))
    # A framework's teardown takes seconds, and nothing here needs it.
    os._exit(0)


if __name__ == "__main__":
    main()
