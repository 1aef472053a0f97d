"""The memory section: its verdicts on known values, and its programs on the simulator."""

import json
import re
import shutil
import subprocess

import pytest
from bench_support import BENCH, benchmark, plain_build, rows
from harness.gauge import MIB, Gauge
from harness.job import LoadError
from harness.memory_cases import COSTS, PATHS, judge_path
from harness.memory_costs import cost_rows
from source_tools import CORE_CUDA, SOURCE, header_folder
from test_declarations import facts, signature_problems, values

DRIVER_PATHS = [path.name for path in PATHS.values() if not path.torch_allocator]
GOOD = {"peak_mib": 2064, "held_mib": 1920, "code": 2, "losses": ["2.3", "2.4", "1.9"]}
NVIDIA_NAMES = {
    "BenchArray": "CUDA_ARRAY_DESCRIPTOR",
    "BenchArray3D": "CUDA_ARRAY3D_DESCRIPTOR",
    "BenchAccess": "CUmemAccessDesc",
    "BenchAllocNode": "CUDA_MEM_ALLOC_NODE_PARAMS",
}


def take_memory(machine, *arguments):
    return machine.run(machine.build / "bench" / "take_memory", *arguments, input="")


def memory_section(machine, cases, *arguments):
    return benchmark(machine, "--sections", "memory", "--memory-cases", cases, *arguments)


@pytest.mark.parametrize(
    ("path", "change", "missed"),
    [
        ("torch", {}, []),
        ("plain", {"peak_mib": 2065}, ["ceiling"]),
        ("plain", {"held_mib": 1919}, ["usable"]),
        ("stack", {"held_mib": 527}, []),
        ("stack", {"code": 0}, ["error"]),
        ("async", {"code": -1}, ["error"]),
        ("torch", {"losses": []}, ["recovery"]),
        ("torch", {"losses": ["2.3", "2.3"]}, ["recovery"]),
        ("torch", {"losses": ["inf", "2.3"]}, ["recovery"]),
    ],
)
def test_each_target_has_its_own_verdict(path, change, missed):
    verdicts = judge_path(PATHS[path], GOOD | change)
    assert [name for name, met in verdicts.items() if not met] == missed


@pytest.mark.parametrize(("growth_ns", "met"), [([150], True), ([250], False), ([0, 400], None)])
def test_a_free_is_judged_by_what_the_limiter_adds_and_not_the_driver(growth_ns, met):
    many = [[90_000 + 700 + growth, 90_000] for growth in growth_ns] * 20
    run = {"few_given_and_own_ns": [[3700, 3000]] * 40, "many_given_and_own_ns": many}
    *_, judged = cost_rows(COSTS["free"], "Tranche", [run])
    assert judged["median"] == sum(growth_ns) / len(growth_ns)
    assert judged["met"] is met


class ScriptedNvml:
    """Gives each figure once, and the last for ever."""

    device = None

    def __init__(self, *used_mib):
        self._used_mib = list(used_mib)

    def call(self, _name, _device, memory):
        memory._obj.used = self._used_mib[0] * MIB
        self._used_mib = self._used_mib[1:] or self._used_mib
        return True


def test_the_gauge_keeps_an_overshoot_of_one_reading():
    gauge = Gauge(ScriptedNvml(900, 500, 500, 1000, 4500, 2500, 500))
    gauge.begin()
    assert [gauge.read_mib() for _ in range(3)] == [500, 4000, 2000]
    gauge.end()
    assert gauge.peak_mib == 4000


def test_the_gauge_notices_that_a_neighbour_left():
    gauge = Gauge(ScriptedNvml(1500, 1500, 500))
    gauge.begin()
    with pytest.raises(LoadError, match="moved by -1000 MiB"):
        gauge.end()


def test_our_types_are_nvidias(tmp_path):
    folder = header_folder("nvidia-cuda-runtime", "cuda.h")
    header = (BENCH / "memory" / "types.h").read_text()
    ours = facts(header)
    theirs = [re.sub(r"Bench\w+", lambda name: NVIDIA_NAMES[name[0]], each) for each in ours]
    theirs = [each.replace("BENCH_", "CU_") for each in theirs]
    assert "offsetof(BenchAllocNode, dptr)" in ours
    expected = values("#include <cuda.h>\n", theirs, folder, tmp_path)
    assert values(header, ours, SOURCE, tmp_path) == expected


def test_the_calls_that_take_memory_have_nvidias_signatures():
    """The client passes some descriptors untyped, so those are named here."""
    typed = {
        "cuArrayCreate": "CUDA_ARRAY_DESCRIPTOR",
        "cuMipmappedArrayCreate": "CUDA_ARRAY3D_DESCRIPTOR",
        "cuMemSetAccess": "CUmemAccessDesc",
        "cuGraphAddMemAllocNode": "CUDA_MEM_ALLOC_NODE_PARAMS",
    }
    used = set(re.findall(r"TRY\((cu\w+)", (BENCH / "memory" / "paths.c").read_text()))
    table = (BENCH / "client.h").read_text().replace("\\\n", "")
    table = table.replace("CLIENT_GEOMETRY", ", ".join(["unsigned"] * 7))
    functions = [
        ("CUresult", name + suffix, params.replace("void", typed.get(name, "void")))
        for name, suffix, params in re.findall(r'X\((\w+), "(\w*)", (\(.*?\))\)', table)
        if name in used
    ]
    assert len(functions) == len(used)
    folder = header_folder("nvidia-cuda-runtime", "cuda.h")
    assert signature_problems(functions, CORE_CUDA, folder) == []


@pytest.mark.parametrize(
    ("module", "fact"),
    [
        ("stack_ptx", "16384 bytes stack frame"),
        ("table_ptx", "67108864 bytes gmem"),
        ("heap_ptx", "'use_heap'"),
    ],
)
def test_the_assembler_keeps_what_a_module_is_for(tmp_path, module, fact):
    ptxas = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")
    if not ptxas:
        pytest.skip("ptxas is not installed")
    source = f'#include <stdio.h>\n#include "kernels.c"\nint main(void) {{ puts({module}); }}'
    compiler = ["cc", f"-I{BENCH / 'memory'}", "-x", "c", "-", "-o", tmp_path / "print"]
    subprocess.run(compiler, input=source, text=True, check=True)
    (tmp_path / "module.ptx").write_bytes(subprocess.check_output([tmp_path / "print"]))
    command = [ptxas, "-v", "-arch", "sm_80", "module.ptx"]
    assert fact in subprocess.check_output(
        command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True
    )


def test_the_catalogue_lists_every_path(machine):
    assert take_memory(machine, "list").stdout.split() == DRIVER_PATHS


@pytest.mark.parametrize(
    "mode",
    [("pairs", "roomy"), ("pairs", "full"), ("frees", "plain", 1000), ("frees", "async", 1000)],
)
def test_a_bare_process_gives_times_and_says_that_it_is_bare(machine, mode):
    seen = json.loads(take_memory(machine, *mode).stdout)
    assert seen.pop("intercepted") is False
    assert len(seen) == (1 if mode[0] == "pairs" else 2)
    for samples in seen.values():
        assert len(samples) >= 8
        assert all(given > 0 and own > 0 for given, own in samples)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["palin"], "usage"),
        (["pairs", "plain"], "usage"),
        (["frees", "plain", "99"], "from 100 to"),
    ],
)
def test_the_program_refuses_bad_arguments(machine, arguments, cause):
    result = take_memory(machine, *arguments)
    assert result.returncode == 2
    assert cause in result.stderr


@plain_build
def test_each_peer_is_judged_from_outside_whatever_becomes_of_it(machine):
    claim = {"code": 801, "ending": "unsupported", "call": "cuMemAlloc", "pieces": 0}
    (machine.scratch / "claim").write_text(json.dumps(claim) + "\n")
    peers = {
        "Absent": "env",
        "Crashes": "sh -c 'kill -SEGV $$'",
        "Hangs": "sh -c 'sleep 60'",
        "Pleads": f"sh -c 'cat {machine.scratch / 'claim'} -'",
    }
    flags = [word for name, prefix in peers.items() for word in ("--peer", f"{name}={prefix}")]
    memory_section(machine, "plain", "--memory-timeout", "3", *flags)
    ours, absent, crashes, hangs, pleads = rows(machine)
    assert (ours["code"], ours["call"]) == (2, "cuMemAlloc")
    assert ours["held_mib"] == pytest.approx(527 + 64 * ours["pieces"], abs=4)
    assert absent["peak_mib"] == pytest.approx(527 + 6144, abs=4)
    assert absent["verdicts"] == {"ceiling": False, "error": False, "usable": True}
    assert crashes["error"] == "ended with status -11"
    assert hangs["error"] == "no answer in 3 s"
    assert pleads["met"] is False
    assert re.search(
        r"\| Absent \| (\d+) \| \1 \| none \| MISSED \| met \| MISSED \|",
        (machine.scratch / "results.md").read_text(),
    )


@plain_build
def test_a_limiter_that_is_not_loaded_does_not_pass_for_a_fast_one(machine):
    memory_section(machine, "pair", "--memory-rounds", "1", "--peer", "Absent=env")
    assert [row["limiter"] for row in rows(machine) if "met" in row] == ["Tranche"]
    (failed,) = (row for row in rows(machine) if "error" in row)
    assert (failed["limiter"], failed["error"]) == ("Absent", "the timed call was not intercepted")
