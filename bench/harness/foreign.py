"""Work that others wrote, as commands, and the comparison of two runs of it."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parents[1] / "foreign"
_PYTEST: tuple[str, ...] = (
    sys.executable,
    "-m",
    "pytest",
    "-q",
    "--tb=short",
    "-p",
    "suite_plugin",
)
_PYTEST += ("-p", "no:cacheprovider", "--continue-on-collection-errors")

Outcomes = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Case:
    """`command` writes its outcomes by foreign/outcomes.py."""

    command: tuple[str, ...]
    env: dict[str, str] = field(default_factory=dict)
    side_by_side: bool = True


def _program(name: str, *checks: str) -> tuple[str, ...]:
    return (sys.executable, str(PROGRAMS / f"{name}_work.py"), *checks)


def _torch(*checks: str, allocator: str = "") -> Case:
    return Case(_program("torch", *checks), {"PYTORCH_ALLOC_CONF": allocator} if allocator else {})


def _numba(folder: str, modules: str) -> Case:
    names = (f"numba.cuda.tests.{folder}.test_{module}" for module in modules.split())
    where = ("--rootdir=/", "-o", "consider_namespace_packages=true")
    return Case((*_PYTEST, *where, "--pyargs", *names))


def _cupy(tests: Path, folder: str, modules: str) -> Case:
    """The slow tests take most of the card, and those of the nvcc backend most of the time."""
    files = (tests / "cupy_tests" / folder / f"test_{module}.py" for module in modules.split())
    return Case((*_PYTEST, "-m", "not slow and not multi_gpu", "-k", "not nvcc", *map(str, files)))


def cases(cupy_tests: Path | None) -> dict[str, Case]:
    graphs = ("graphed_training", "forked_graph")
    found = {
        "torch-models": _torch("resnet", "llama"),
        "torch-graphs": _torch(*graphs),
        "torch-expandable": _torch("resnet", *graphs, allocator="expandable_segments:True"),
        "torch-async": _torch("resnet", *graphs, allocator="backend:cudaMallocAsync"),
        "torch-compile": _torch("compiled", "compiled_to_graphs"),
        "torch-ipc": _torch("shared_tensor"),
        "torch-nccl": _torch("collectives", "data_parallel"),
        "torch-profiler": _torch("profiled"),
        "torch-errors": _torch("too_much_memory", "wait_in_capture", "failed_assertion"),
        "jax": Case(_program("jax", "flax_training")),
        # One process at a time can read a card's counters.
        "ncu": Case(_program("tool", "nsight_compute"), side_by_side=False),
        "compute-sanitizer": Case(_program("tool", "memcheck")),
        "numba-driver": _numba(
            "cudadrv",
            "context_stack cuda_driver cuda_memory cuda_auto_context deallocations emm_plugins "
            "events host_alloc init module_callbacks pinned profiler reset_device select_device "
            "streams",
        ),
        "numba-kernels": _numba(
            "cudapy", "cooperative_groups constmem localmem sm sync exception multithreads"
        ),
        "numba-ipc": _numba("cudapy", "ipc multiprocessing"),
    }
    if cupy_tests:
        for name, folder, modules in (
            ("memory", "cuda_tests", "memory memory_hook pinned_memory runtime device driver"),
            ("streams", "cuda_tests", "graph stream nccl profile nvtx"),
            ("textures", "cuda_tests", "texture"),
            ("kernels", "core_tests", "function userkernel dlpack raw"),
        ):
            found[f"cupy-{name}"] = _cupy(cupy_tests, folder, modules)
    return found


def read_outcomes(path: Path) -> Outcomes:
    """A run that was cut short may end in half a line. A name may come more than once."""
    outcomes: Outcomes = {}
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        outcome = json.loads(line)
        name = outcome["name"]
        while name in outcomes:
            name += "'"
        outcomes[name] = outcome["kind"], outcome["detail"]
    return outcomes


@dataclass(frozen=True)
class Run:
    outcomes: Outcomes
    code: int | None  # None: it was cut short


@dataclass(frozen=True)
class Comparison:
    alike: dict[str, int]  # by kind
    differences: list[str]
    verdict: str


def compare(bare: Run, limited: Run, was_charged: bool) -> Comparison:
    """Only the verdict "same" is a pass: two runs that fail alike, or do nothing, show nothing."""
    alike = dict.fromkeys(("passed", "failed", "skipped"), 0)
    differences = []
    whole = bare.code is not None and limited.code is not None
    for name in bare.outcomes | limited.outcomes:
        before, after = bare.outcomes.get(name), limited.outcomes.get(name)
        if before and before == after:
            alike[before[0]] += 1
        elif whole or (before and after):
            differences.append(f"{name}: bare {before}, limited {after}")
    if whole and bare.code != limited.code:
        differences.append(f"the exit code: bare {bare.code}, limited {limited.code}")
    if differences:
        verdict = "differs"
    elif not whole:
        verdict = "cut short"
    elif not alike["passed"]:
        verdict = "nothing passed bare"
    else:
        verdict = "same" if was_charged else "not limited"
    return Comparison(alike, differences, verdict)
