"""The variables, NVML, and the libraries as files."""

import os
import sys
import time

import pynvml
import pytest
from cuda.bindings import driver as cu
from sim_support import DRIVER_BYTES, GIB, Gpu, error, in_child, ok, python_env
from source_tools import hooks, output_of, table_rows


def nvml_card(index=0):
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByIndex(index)


@pytest.mark.parametrize(("card", "sms"), [("h100", 132), ("p4", 20), ("large", 188)])
@in_child()
def test_nvml_and_cuda_agree_on_each_card(card, sms):
    os.environ["TRANCHE_SIM_CARD"] = card
    gpu, handle = Gpu(), nvml_card()
    ok(cu.cuMemAlloc(GIB))
    memory = pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2)
    assert ok(cu.cuDeviceGetAttribute(cu.CUdevice_attribute(16), 0)) == sms
    assert memory.total - memory.reserved == ok(cu.cuDeviceTotalMem(0))
    assert memory.free == gpu.free_bytes()
    assert ok(cu.cuDeviceGetName(99, 0)).startswith(pynvml.nvmlDeviceGetName(handle).encode())
    [process] = pynvml.nvmlDeviceGetComputeRunningProcesses(handle)
    assert (process.pid, process.usedGpuMemory) == (os.getpid(), memory.used - DRIVER_BYTES)


@pytest.mark.parametrize("mode", ["foreign", "empty", "unsupported"])
@in_child()
def test_nvml_can_hide_pids(mode):
    os.environ["TRANCHE_SIM_NVML_PIDS"] = mode
    Gpu()
    try:
        pids = [p.pid for p in pynvml.nvmlDeviceGetComputeRunningProcesses(nvml_card())]
        answer = "own" if os.getpid() in pids else "foreign" if pids else "empty"
    except pynvml.NVMLError_NotSupported:
        answer = "unsupported"
    assert answer == mode


@in_child(TRANCHE_SIM_GPUS=2)
def test_utilization_follows_the_work():
    gpu = Gpu(1)
    for _ in range(100):
        gpu.work(0, 1_000_000)
    time.sleep(0.45)
    assert [pynvml.nvmlDeviceGetUtilizationRates(nvml_card(i)).gpu for i in (0, 1)] == [0, 100]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("2,0", [2, 0]),
        ("1,7,0", [1]),
        ("{2},{1:.10}", [2, 1]),
        ("", "NO_DEVICE"),
        ("GPU-nothing", "NO_DEVICE"),
        ("0,0", "INVALID_DEVICE"),
    ],
)
@in_child(TRANCHE_SIM_GPUS=3)
def test_visible_devices(visible, expected):
    uuids = [pynvml.nvmlDeviceGetUUID(nvml_card(i)) for i in range(3)]
    os.environ["CUDA_VISIBLE_DEVICES"] = visible.format(*uuids)
    answer = error(cu.cuInit(0))
    if answer == "SUCCESS":
        digits = [uuid[4:].replace("-", "") for uuid in uuids]
        devices = range(ok(cu.cuDeviceGetCount()))
        answer = [digits.index(ok(cu.cuDeviceGetUuid(d)).bytes.hex()) for d in devices]
    assert answer == expected


@in_child(TRANCHE_SIM_FAIL="cuMemAlloc:2")
def test_one_call_fails_on_request():
    Gpu()
    assert [error(cu.cuMemAlloc(1)) for _ in range(3)] == ["SUCCESS", "OUT_OF_MEMORY", "SUCCESS"]


def ask(machine, script, **variables):
    prelude = "from driver_calls import *; "
    return machine.run(sys.executable, "-c", prelude + script, env=python_env(machine, **variables))


def test_the_nth_call_of_any_kind_fails_on_request(machine):
    result = ask(machine, "print([cu('cuInit', 0) for _ in range(4)])", TRANCHE_SIM_FAIL=3)
    assert result.stdout == "[0, 0, 999, 0]\n"


def test_an_old_driver_lacks_newer_functions(machine):
    script = """print(get('cuDriverGetVersion'), lookup('cuInit', 12000, 0)[0],
        *(lookup(name, 11030, 0)[2] for name in ('cuGetProcAddress', 'cuLaunchKernelEx')))"""
    result = ask(machine, script, TRANCHE_SIM_DRIVER=11030)
    assert result.stdout == "11030 1 cuGetProcAddress None\n"


@pytest.mark.parametrize(
    "setting",
    [
        "GPUS=many",
        "GPUS=99",
        "CARD=h1",
        "DRIVER=13",
        "NVML_PIDS=x",
        "FAIL=0",
        "FAIL=cuNothing:1",
        "DIR=/dev/null/sim",
    ],
)
def test_a_bad_setting_fails_initialisation_with_its_name(machine, setting):
    name, value = f"TRANCHE_SIM_{setting}".split("=")
    result = ask(machine, "print(cu('cuInit', 0) != 0)", **{name: value})
    assert result.stdout == "True\n"
    [line] = result.stderr.splitlines()
    assert name in line
    assert value.split(":")[0] in line


@pytest.mark.parametrize("name", ["libcuda.so.1", "libnvidia-ml.so.1"])
def test_the_libraries_are_linked_like_the_real_ones(build, name):
    dynamic = output_of("readelf", "--dynamic", build / "sim" / name)
    assert f"[{name}]" in dynamic
    assert "SYMBOLIC" in dynamic
    assert "VERDEF" not in dynamic


def test_every_function_that_tranche_knows_is_exported_under_the_same_abi(machine):
    rows = [(hook.symbol, hook.base, hook.since, hook.per_thread) for hook in hooks()]
    calls = [s for (s,) in table_rows("driver/hooks.h", "CALLS", "need, symbol, ...", ["symbol"])]
    assert len(rows) > 100 and calls
    script = f"""print([s for s, base, since, per_thread in {rows}
                        if lookup(base, max(since, 7000 * per_thread), 2 * per_thread)[2] != s],
                       [s for s in {calls} if not hasattr(library('cu'), s)])"""
    assert ask(machine, script, TRANCHE_SIM_DRIVER=13020).stdout == "[] []\n"
