"""What libtranche.so exports, and what it asks of the machine that loads it."""

import re
from pathlib import Path

import pytest
from source_tools import hooks, nvml_hooks, output_of

pytestmark = pytest.mark.no_sanitizer("an instrumented library links against the host's glibc")

EXPORTS = Path(__file__).with_name("exports.txt")
NVML_EXPORTS = Path(__file__).with_name("exports_nvml.txt")
GLIBC_FLOOR = (2, 17)
GLIBC_LIBRARIES = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
STOPS_THE_PROGRAM = {"abort", "exit", "_exit", "_Exit", "__assert_fail"}
BELONGS_TO_THE_PROGRAM = {"signal", "sigaction", "umask", "stdout", "printf", "puts", "setlocale"}


@pytest.fixture
def library(build):
    return build / "lib" / "libtranche.so"


def dynamic_symbols(library):
    """(binding, section, name) for each named symbol."""
    lines = output_of("readelf", "--wide", "--dyn-syms", library).splitlines()
    rows = [line.split() for line in lines if re.match(r"\s*\d+:", line)]
    return [(row[4], row[6], row[7]) for row in rows if len(row) > 7]


def exports(library):
    symbols = dynamic_symbols(library)
    return sorted(name for _, section, name in symbols if section not in ("UND", "ABS"))


def host_problems(library):
    problems = []
    for binding, section, symbol in dynamic_symbols(library):
        name, _, version = symbol.partition("@")
        if section != "UND" or (binding == "WEAK" and not version):
            continue
        release = re.fullmatch(r"GLIBC_([\d.]+)", version)
        if not release or tuple(map(int, release[1].split("."))) > GLIBC_FLOOR:
            problems.append(f"needs {symbol}")
        if name in STOPS_THE_PROGRAM | BELONGS_TO_THE_PROGRAM:
            problems.append(f"uses {name}")

    headers = output_of("readelf", "--wide", "--dynamic", "--segments", library)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", headers))
    problems += [f"links {name}" for name in sorted(needed - GLIBC_LIBRARIES)]
    problems += [f"has {tag}" for tag in re.findall(r"\((RPATH|RUNPATH|TEXTREL|RELR)\)", headers)]
    problems += [f"lacks {flag}" for flag in ("BIND_NOW", "NODELETE") if flag not in headers]
    if not re.search(r"GNU_STACK.* RW ", headers):
        problems.append("has an executable stack")
    return problems


def test_the_exports_are_the_committed_lists(library):
    assert exports(library) == EXPORTS.read_text().split() + NVML_EXPORTS.read_text().split()


def test_the_committed_list_is_the_hooks_and_the_loader_functions():
    wanted = [f"{hook.symbol}@TRANCHE" for hook in hooks()]
    wanted += ["dlmopen", "dlopen", "dlsym", "dlvsym"]
    assert EXPORTS.read_text().split() == sorted(wanted)


def test_the_committed_list_for_nvml_is_its_hooks():
    wanted = [f"{symbol}@TRANCHE" for symbol, _ in nvml_hooks()]
    assert NVML_EXPORTS.read_text().split() == sorted(wanted)


def test_the_library_needs_only_old_glibc(library):
    assert host_problems(library) == []


def test_a_careless_library_fails_these_checks(tmp_path):
    text = """
        #include <stdlib.h>
        #include <sys/random.h>
        void stray(char *bytes) { if (getrandom(bytes, 1, 0) < 0) abort(); }
    """
    careless = tmp_path / "careless.so"
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed,-rpath,/opt,-z,execstack,-z,lazy", "-lm"]
    output_of("cc", "-x", "c", "-", "-o", careless, *flags, text=text)

    assert exports(careless) == ["stray"]
    assert set(host_problems(careless)) >= {
        "needs getrandom@GLIBC_2.25",
        "uses abort",
        "links libm.so.6",
        "has RUNPATH",
        "lacks BIND_NOW",
        "lacks NODELETE",
        "has an executable stack",
    }
