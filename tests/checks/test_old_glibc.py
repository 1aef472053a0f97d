"""The shipped library under a real glibc 2.17, whose files OLD_GLIBC_SYSROOT names."""

import functools
import json
import os
import shutil
from pathlib import Path

import pytest
from source_tools import SOURCE, output_of

ROOT = SOURCE.parent
SYSROOT = Path(os.environ.get("OLD_GLIBC_SYSROOT", ""))
QUOTA_BYTES = 1 << 30

pytestmark = [
    pytest.mark.skipif(not SYSROOT.parts, reason="OLD_GLIBC_SYSROOT is not set"),
    pytest.mark.no_sanitizer("an instrumented library links against the host's glibc"),
]


@functools.cache
def defined_in(soname):
    listing = output_of("nm", "-D", "--defined-only", SYSROOT / "lib64" / soname)
    return {line.split()[-1].replace("@@", "@") for line in listing.splitlines()}


def wrong_rows(text):
    rows = [line.split() for line in text.splitlines() if line and not line.startswith("#")]
    assert rows
    return [
        name for soname, version, name, *_ in rows if f"{name}@{version}" not in defined_in(soname)
    ]


def compile_for_old_glibc(output, patterns, *flags):
    compiler_headers = output_of("cc", "-print-file-name=include").strip()
    output_of(
        "cc",
        *("-std=c11", "-O1", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCE}", f"--sysroot={SYSROOT}"),
        *("-nostdinc", "-isystem", compiler_headers, "-isystem", SYSROOT / "usr/include"),
        *(f"-B{SYSROOT}/usr/lib64", f"-L{SYSROOT}/lib64", f"-L{SYSROOT}/usr/lib64"),
        *(path for pattern in patterns for path in ROOT.glob(pattern)),
        *("-o", output, *flags, "-ldl", f"-Wl,--disable-new-dtags,-rpath,{SYSROOT}/lib64"),
    )


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """A folder with the simulator, the loader's probes and plugin, and the benchmark's load."""
    folder = tmp_path_factory.mktemp("old-glibc")
    shared = ["-shared", "-fPIC", "-fvisibility=hidden"]
    interpreter = f"-Wl,--dynamic-linker={SYSROOT}/lib64/ld-linux-x86-64.so.2"
    driver = folder / "libcuda.so.1"
    nvml = folder / "libnvidia-ml.so.1"
    steps = ["-DLINKED", "-DLINKED_NVML", '-DOWNER="old"', driver, nvml]
    # The kernel's numbers, which these headers predate.
    simulator = [*shared, f"-I{ROOT}/sim", "-DF_OFD_GETLK=36", "-DF_OFD_SETLK=37"]
    for library, sources in (
        (driver, ["sim/cuda/**/*.c", "sim/engine/*.c"]),
        (nvml, ["sim/nvml/*.c"]),
    ):
        compile_for_old_glibc(
            library,
            [*sources, "sim/machine/*.c", "src/base/*.c"],
            *(*simulator, f"-Wl,-Bsymbolic,-z,nodelete,-soname,{library.name}"),
        )
    compile_for_old_glibc(folder / "plugin.so", ["tests/loader/steps.c"], *shared, *steps)
    probe = ["tests/loader/probe.c", "tests/loader/steps.c"]
    compile_for_old_glibc(folder / "probe", probe, interpreter, *steps)
    compile_for_old_glibc(folder / "plain", probe, interpreter, '-DOWNER="old"')
    load = ["bench/*.c", "bench/synthetic/*.c", "src/base/*.c"]
    compile_for_old_glibc(folder / "load", load, interpreter, f"-I{ROOT}/bench")
    return folder


def run_old(machine, old, program, *words, **env):
    done = machine.run(old / program, *words, env=env | {"LD_LIBRARY_PATH": old})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_list_of_imports_is_true_to_the_release():
    assert wrong_rows((ROOT / "cmake" / "glibc-2.17.txt").read_text()) == []
    assert wrong_rows("libc.so.6 GLIBC_2.2.5 pthread_create") == ["pthread_create"]


def test_the_programs_here_do_run_on_the_old_release(machine, old):
    assert run_old(machine, old, "probe", "pages:libc-2.17.so") != "pages:\n"


@pytest.mark.parametrize(
    "steps",
    [
        ["total:linked"],
        ["open:libcuda.so.1", "total:dlsym"],
        ["open:libcuda.so.1", "total:proc"],
        ["open:plugin.so:deep", "enter", "total:linked"],
        ["open:plugin.so:deep", "enter", "open:libcuda.so.1", "total:dlsym"],
        ["nvml:linked"],
        ["open:libnvidia-ml.so.1", "nvml:dlsym"],
        ["open:plugin.so:deep", "enter", "nvml:linked"],
    ],
    ids=["linked", "dlsym", "proc", "deep", "deep dlsym", "nvml", "nvml dlsym", "nvml deep"],
)
def test_each_route_is_limited(machine, old, steps):
    env = {"LD_PRELOAD": machine.library, "TRANCHE_MEMORY": QUOTA_BYTES}
    assert run_old(machine, old, "probe", *steps, **env).endswith(f" total={QUOTA_BYTES}\n")


@pytest.mark.parametrize("copies", [1, 2])
def test_a_program_that_does_not_use_the_driver_is_as_bare(machine, old, copies):
    """Unlike today's, this release shows RTLD_NEXT a symbol that has no default version."""
    names = ("getpid", "cuInit", "nvmlDeviceGetMemoryInfo", "curl_easy_init")
    steps = [f"sym:{scope}:{name}" for scope in ("default", "next") for name in names]
    steps += ["open:no-such.so", "pages:libcuda"]
    preloads = [str(machine.library), shutil.copy(machine.library, machine.scratch)][:copies]
    env = {"LD_PRELOAD": ":".join(preloads), "TRANCHE_MEMORY": QUOTA_BYTES}
    assert run_old(machine, old, "plain", *steps, **env) == run_old(machine, old, "plain", *steps)
    assert not machine.state.exists()


def test_rtld_next_gives_the_wrapper_where_it_finds_the_driver(machine, old):
    steps = ["open:libcuda.so.1:global", "sym:next:cuInit"]
    assert "libcuda.so.1+" in run_old(machine, old, "plain", *steps)
    assert "libtranche.so+" in run_old(machine, old, "plain", *steps, LD_PRELOAD=machine.library)


def test_a_cap_slows_a_busy_load(machine, old):
    speed = json.loads(run_old(machine, old, "load", "calibrate"))["iterations_per_us"]

    def steps_done(**env):
        report = json.loads(run_old(machine, old, "load", "kernels-200us", speed, 1, **env))
        return len(report["timelines"][0])

    assert 0 < steps_done(LD_PRELOAD=machine.library, TRANCHE_COMPUTE="10%") < steps_done() / 2
