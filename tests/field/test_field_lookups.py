"""Lookups that a limiter must catch, and those that it must leave alone."""

import re
import subprocess

import pytest
from field_support import assert_held_back, start_client
from gpu_support import next_message
from loader_support import Loader, functions_in
from tenant_support import GIB, OUT_OF_MEMORY, SUCCESS, run_prefix

VERSIONS = [11030, 11040, 11070, 12000, 12020, 12050, 12080, 13000]
NAMESAKES = ["cudnnCreate", "curl_easy_init", "cuMemAlloc_v2", "nvmlDeviceGetMemoryInfo"]

plain_python = pytest.mark.no_sanitizer(reason="the interpreter is not built with the sanitizer")


@pytest.mark.scenario
@pytest.mark.parametrize("probe", ["plain", "unoptimised"])
def test_another_librarys_functions_are_found_as_bare(machine, probe):
    """Two of them have the names of hooks, and are not the driver's."""
    library = machine.scratch / "other.so"
    source = "".join(f"int {name}(void) {{ return {i}; }}\n" for i, name in enumerate(NAMESAKES))
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)

    loader = Loader(machine)
    lookups = [f"sym:{scope}:{name}" for scope in ("last", "default", "next") for name in NAMESAKES]
    steps = ["open:libcuda.so.1", f"open:{library}:global", *lookups, "sym:last:cudnnMissing"]
    lines = loader.run(*steps, probe=probe)
    assert lines == loader.run(*steps, probe=probe, preload=[])
    assert [loader.place(line) for line in lines[2:-1]] == 3 * [
        (library.name, {name}) for name in NAMESAKES
    ]
    assert "undefined symbol: cudnnMissing" in lines[-1]


def assert_held_at(machine, versions):
    """Returns the forms of lookup that the driver has."""
    prefix = run_prefix(machine, "--memory=2G", "--compute=20%")
    client = start_client(machine, prefix, "lookups", *versions, GIB)
    seen = next_message(client)
    assert seen["answers"] == [[SUCCESS, OUT_OF_MEMORY]]
    assert_held_back(20, seen)
    assert client.wait(30) == 0
    (line,) = client.stderr.read().splitlines()
    assert "refused 1 GiB" in line
    return seen["forms"]


@plain_python
@pytest.mark.scenario
def test_both_limits_hold_through_every_form_version_and_stream(machine):
    assert len(assert_held_at(machine, VERSIONS)) == 2


def install_older_driver(machine, version):
    """A copy of the simulator that exports nothing newer, as a driver of that time does."""
    loader, driver = Loader(machine), machine.build / "sim" / "libcuda.so.1"
    exports = set().union(*functions_in(driver).values())
    bases = sorted({re.sub(r"(_v\d)?(_pt..)?$", "", name) for name in exports})

    def given_at(*versions):
        steps = [f"proc:1:{name}:{v}:{flags}" for name in bases for v in versions for flags in "02"]
        lines = loader.run("open:libcuda.so.1", *steps, preload=[])
        return set().union(*(loader.place(line)[1] for line in lines))

    image = driver.read_bytes()
    for name in given_at(*(v for v in VERSIONS if v > version)) - given_at(version):
        image = image.replace(f"\0{name}\0".encode(), f"\0{name.upper()}\0".encode(), 1)
    folder = machine.scratch / "older"
    folder.mkdir()
    (folder / driver.name).write_bytes(image)
    machine.env["LD_LIBRARY_PATH"] = f"{folder}:{driver.parent}"
    machine.env["TRANCHE_SIM_DRIVER"] = version


@plain_python
@pytest.mark.parametrize(("version", "forms"), [(11030, 1), (12020, 2)])
def test_both_limits_hold_on_a_driver_that_lacks_the_newer_functions(machine, version, forms):
    install_older_driver(machine, version)
    assert len(assert_held_at(machine, [v for v in VERSIONS if v <= version])) == forms
