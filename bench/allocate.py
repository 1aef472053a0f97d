#!/usr/bin/env python3
"""Measures the device plugin's own costs on the simulator: its answers, and its memory.

It needs grpcio and protobuf, which `make test` puts in build/venv. Times include that client's.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from harness.kubelet import Endpoint, Kubelet
from harness.options import DEFAULT_BUILD
from scrape import memory_mib, running, spread

_Answer = TypeVar("_Answer")
_LARGEST_PART = 8  # of a card, that a pod asks for
_FULLEST = 0.8  # of the node


class Churn:
    """Pods of random sizes come, and once the node is nearly full, random ones go."""

    def __init__(self, kubelet: Kubelet, endpoint: Endpoint, gpus: int) -> None:
        self._kubelet = kubelet
        self._endpoint = endpoint
        self._free = set(endpoint.next_list())
        self._random = random.Random(1)
        self.units = len(self._free)
        self._most = max(1, self.units // gpus // _LARGEST_PART)
        self.times_ms: dict[str, list[float]] = {}

    def _timed(self, name: str, call: Callable[[], _Answer]) -> _Answer:
        began = time.perf_counter()
        answer = call()
        self.times_ms.setdefault(name, []).append((time.perf_counter() - began) * 1000)
        return answer

    def admit(self, name: str) -> None:
        pods, endpoint = self._kubelet.pods, self._endpoint
        while len(self._free) < (1 - _FULLEST) * self.units:
            self._free.update(*pods.pop(self._random.choice(list(pods))))
        free, count = list(self._free), self._random.randint(1, self._most)
        self._timed("an empty call", lambda: endpoint.call("GetDevicePluginOptions"))
        ids = self._timed("GetPreferredAllocation", lambda: endpoint.prefer(free, count))
        self._timed("Allocate", lambda: endpoint.allocate(ids))
        self._timed(
            "PreStartContainer", lambda: endpoint.call("PreStartContainer", devices_ids=ids)
        )
        self._free.difference_update(ids)
        pods[name] = [ids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build-dir", type=Path, default=DEFAULT_BUILD)
    add("--gpus", type=int, default=8)
    add("--unit", default="1G")
    add("--pods", type=int, default=5000)
    options = parser.parse_args()
    build = options.build_dir.resolve()
    program = build / "bin" / "tranche"
    if options.gpus < 1 or options.pods < 2 or not program.exists():
        parser.error(f"it takes 1 GPU and 2 pods at least, and {program}")

    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        kubelet = Kubelet(Path(scratch))
        kubelet.start()
        env = {
            "LD_LIBRARY_PATH": str(build / "sim"),
            "TRANCHE_SIM_DIR": f"{scratch}/sim",
            "TRANCHE_SIM_GPUS": str(options.gpus),
            "TRANCHE_LOG": "error",
        }
        flags = [f"--stage-dir={scratch}/stage", f"--state-dir={scratch}/state", "--interval=1s"]
        flags += [f"--unit={options.unit}", "--least=0"]
        command = [str(program), "device-plugin", *flags, *kubelet.flags]
        with running(command, env) as plugin:
            churn = Churn(kubelet, kubelet.next_endpoint(), options.gpus)
            print(f"{options.gpus} simulated GPUs in {churn.units:,} units")
            print(f"resident MiB, at the start: {memory_mib(plugin.pid, 'VmRSS'):.2f}")
            for number in range(options.pods):
                churn.admit(f"pod-{number}")
            for name, times_ms in churn.times_ms.items():
                print(f"{name}: {spread(times_ms)}")
            print(f"resident MiB, at most: {memory_mib(plugin.pid, 'VmHWM'):.2f}")
        kubelet.stop()


if __name__ == "__main__":
    main()
