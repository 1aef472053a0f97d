"""How much device memory a process holds, seen from outside it on a card that is otherwise idle.

The figure is the card's used memory less its idle figure. NVML's process list is much slower to
read, and a container may show foreign ids in it, or nothing.
"""

import ctypes
import time

from .job import LoadError
from .nvml import Nvml

MIB = 2**20
_IDLE_TOLERANCE_MIB = 4
_STEADY_S = 0.3
_PATIENCE_S = 3
_MOST_PROCESSES = 64
_NOT_AVAILABLE = 2**64 - 1


class _Memory(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_ulonglong) for name in ("total", "free", "used"))


class _Process(ctypes.Structure):
    _fields_ = (
        ("pid", ctypes.c_uint),
        ("used", ctypes.c_ulonglong),
        ("instances", ctypes.c_uint * 2),
    )


class Gauge:
    """Reads as fast as NVML answers, and keeps the most that it saw."""

    def __init__(self, nvml: Nvml) -> None:
        self._nvml = nvml
        self._memory = _Memory()
        self._idle_mib: float | None = None
        self.peak_mib = 0.0
        self.samples = 0
        self.longest_gap_s = 0.0
        self._read_s = 0.0

    def _used_mib(self) -> float:
        if not self._nvml.call(
            "nvmlDeviceGetMemoryInfo", self._nvml.device, ctypes.byref(self._memory)
        ):
            raise LoadError("NVML does not give the card's used memory")
        return int(self._memory.used) / MIB

    def _steady_mib(self) -> float:
        deadline_s = time.monotonic() + _PATIENCE_S
        used_mib = self._used_mib()
        while time.monotonic() < deadline_s:
            time.sleep(_STEADY_S)
            before_mib, used_mib = used_mib, self._used_mib()
            if used_mib == before_mib:
                return used_mib
        raise LoadError("the card is not idle: its used memory keeps changing")

    def begin(self) -> None:
        """Call it while no process of ours is on the card."""
        if self._idle_mib is None:
            self._idle_mib = self._steady_mib()
        self.peak_mib, self.samples, self.longest_gap_s = 0, 0, 0
        self._read_s = time.monotonic()

    def read_mib(self) -> float:
        assert self._idle_mib is not None
        held_mib = self._used_mib() - self._idle_mib
        before_s, self._read_s = self._read_s, time.monotonic()
        self.longest_gap_s = max(self.longest_gap_s, self._read_s - before_s)
        self.peak_mib = max(self.peak_mib, held_mib)
        self.samples += 1
        return held_mib

    def least_mib_over(self, seconds: float) -> float:
        deadline_s = time.monotonic() + seconds
        least_mib = self.read_mib()
        while time.monotonic() < deadline_s:
            least_mib = min(least_mib, self.read_mib())
        return least_mib

    def end(self) -> None:
        """Waits for the card to be as it was. If it never is, the readings were not ours alone."""
        assert self._idle_mib is not None
        deadline_s = time.monotonic() + _PATIENCE_S
        while abs(moved_mib := self._used_mib() - self._idle_mib) > _IDLE_TOLERANCE_MIB:
            if time.monotonic() > deadline_s:
                self._idle_mib = None
                raise LoadError(f"the card is not idle: its use moved by {moved_mib:+.0f} MiB")
            time.sleep(0.005)

    def listed_mib(self) -> float | None:
        """The sum over NVML's process list, as a cross-check; None where it gives none."""
        count = ctypes.c_uint(_MOST_PROCESSES)
        entries = (_Process * _MOST_PROCESSES)()
        arguments = (self._nvml.device, ctypes.byref(count), entries)
        if not self._nvml.call("nvmlDeviceGetComputeRunningProcesses_v3", *arguments):
            return None
        sizes = [int(entry.used) for entry in entries[: count.value]]
        return sum(sizes) / MIB if sizes and _NOT_AVAILABLE not in sizes else None
