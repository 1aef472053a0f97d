"""How much of the time the GPU is busy, from NVML: a source that no limiter has a hand in."""

import ctypes
import time
from dataclasses import dataclass

from .nvml import Nvml

_GRAPHICS_ACTIVITY = 1
_GPM_VERSION = 1
_SM_CLOCK = 1
_LEAST_GPM_INTERVAL_S = 0.11
# The request's array has grown between drivers while its version stayed, so leave ample room.
_METRIC_SLOTS = 1024


class _Metric(ctypes.Structure):
    _fields_ = (
        ("id", ctypes.c_uint),
        ("status", ctypes.c_int),
        ("value", ctypes.c_double),
        ("names", ctypes.c_char_p * 3),
    )


class _MetricsRequest(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint),
        ("count", ctypes.c_uint),
        ("first", ctypes.c_void_p),
        ("second", ctypes.c_void_p),
        ("metrics", _Metric * _METRIC_SLOTS),
    )


@dataclass(frozen=True)
class Activity:
    """Two percentages and a clock; None where the card does not give one."""

    graphics: float | None = None
    utilization: float | None = None
    sm_clock_mhz: float | None = None


class ActivityCounter:
    def __init__(self, nvml: Nvml) -> None:
        self._call = nvml.call
        self._device = nvml.device
        self._samples = (ctypes.c_void_p(), ctypes.c_void_p())
        support = (ctypes.c_uint * 2)(_GPM_VERSION, 0)
        self._has_gpm = (
            self._call("nvmlGpmQueryDeviceSupport", self._device, support)
            and support[1] != 0
            and all(self._call("nvmlGpmSampleAlloc", ctypes.byref(s)) for s in self._samples)
        )
        # The first sample starts the counters, which should not happen inside a measurement.
        self._sample(0)

    def _sample(self, index: int) -> bool:
        return self._has_gpm and self._call("nvmlGpmSampleGet", self._device, self._samples[index])

    def watch(self, from_s: float, to_s: float) -> Activity:
        """Sleeps through a window of the monotonic clock.

        Utilization covers up to the last second, so it is read at the end, and is right only if
        the load has run for that long.
        """
        time.sleep(max(from_s - time.monotonic(), 0))
        sampled = self._sample(0)
        time.sleep(max(to_s - time.monotonic(), _LEAST_GPM_INTERVAL_S))
        sampled = sampled and self._sample(1)
        rates = (ctypes.c_uint * 2)()
        has_rates = self._call("nvmlDeviceGetUtilizationRates", self._device, rates)
        clock = ctypes.c_uint()
        has_clock = self._call(
            "nvmlDeviceGetClockInfo", self._device, _SM_CLOCK, ctypes.byref(clock)
        )
        return Activity(
            self._graphics() if sampled else None,
            rates[0] if has_rates else None,
            clock.value if has_clock else None,
        )

    def _graphics(self) -> float | None:
        request = _MetricsRequest(_GPM_VERSION, 1, *self._samples)
        metric = request.metrics[0]
        metric.id = _GRAPHICS_ACTIVITY
        found = self._call("nvmlGpmMetricsGet", ctypes.byref(request)) and metric.status == 0
        return float(metric.value) if found else None


def busy_percent(activity: Activity, may_use_copy_engine: bool) -> tuple[float, str]:
    """The bare load's busy share, and where the figure comes from.

    Fills and copies are queued back to back, so a low reading means that the counter is blind to
    them. They are then taken as always busy, as is every load on a card with no counter.
    """
    for source, value in (("GPM", activity.graphics), ("utilization", activity.utilization)):
        if value is not None and value > (90 if may_use_copy_engine else 0):
            return min(value, 100.0), source
    return 100.0, "assumed"
