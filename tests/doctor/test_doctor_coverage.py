"""What the doctor says of a driver that has functions which Tranche does not know."""

import shutil
import subprocess

import pytest
from cli_support import without_driver
from doctor_support import checkup, doctor

UNKNOWN = ["cuLaunchKernel_v2_ptsz", "cuMemAllocNear", "cuMemGetInfo_v3", "cuMemcpySideways"]
HARMLESS = ["cuDeviceGetColour", "cuMemHostAlloc_v2", "cuMemAlloc", "cudbgLaunch", "LaunchHelper"]


def newer_driver(machine, names, hash_style="gnu"):
    """The environment for a driver that adds those functions to the simulator's."""
    folder = machine.scratch / "newer"
    folder.mkdir()
    # Under another SONAME of the same length, so that the new driver can depend on it.
    simulator = (machine.build / "sim" / "libcuda.so.1").read_bytes()
    (folder / "libbase.so.1").write_bytes(simulator.replace(b"libcuda.so.1", b"libbase.so.1"))
    shutil.copy(machine.build / "sim" / "libnvidia-ml.so.1", folder)
    text = "int cuLaunchCount; int cuMemAllocElsewhere(void) __attribute__((weak));\n"
    text += "".join(f"int {name}(void) {{ return cuMemAllocElsewhere(); }}\n" for name in names)
    flags = f"-Wl,-soname,libcuda.so.1,--no-as-needed,--hash-style={hash_style}"
    command = ["cc", "-shared", "-fPIC", flags, folder / "libbase.so.1", "-x", "c", "-"]
    subprocess.run([*command, "-o", folder / "libcuda.so.1"], input=text.encode(), check=True)
    return {"LD_LIBRARY_PATH": folder}


@pytest.mark.scenario
def test_a_driver_of_cuda_13_0_gives_no_warning(machine):
    report = checkup(machine, prove="none")
    if tuple(map(int, report["driver"]["cuda_version"].split("."))) > (13, 0):
        pytest.skip("this driver is newer than the tables")
    coverage = report["coverage"]
    assert (coverage["status"], coverage["fix"]) == ("ok", None)
    assert (coverage["unknown_count"], coverage["unknown_functions"]) == (0, [])


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_unknown_functions_are_named_and_are_no_failure(machine, hash_style):
    env = newer_driver(machine, UNKNOWN[::-1] + HARMLESS, hash_style)
    report = checkup(machine, prove="none", env=env)
    coverage = report["coverage"]
    assert (report["code"], report["driver"]["status"], coverage["status"]) == (0, "ok", "warning")
    assert (coverage["unknown_count"], coverage["unknown_functions"]) == (len(UNKNOWN), UNKNOWN)

    text = " ".join(doctor(machine, "--prove", "none", env=env).stdout.split())
    assert "coverage warning" in text
    assert f": {', '.join(UNKNOWN)} fix: upgrade Tranche" in text


def test_more_than_can_be_named_are_counted(machine):
    names = [f"cuMemcpyWay{number:03}" for number in range(300)]
    env = newer_driver(machine, [*names, f"cuMemcpyZ{'z' * 5000}"])
    coverage = checkup(machine, prove="none", env=env)["coverage"]
    assert (coverage["unknown_count"], coverage["unknown_functions"]) == (301, names[:64])
    named = coverage["detail"].count("cuMemcpyWay")
    assert coverage["detail"].endswith(f"{names[named - 1]} and {301 - named} more")


def test_with_no_driver_nothing_is_known(machine):
    coverage = checkup(machine, env=without_driver())["coverage"]
    assert coverage["status"] == "unknown"
    assert (coverage["unknown_count"], coverage["unknown_functions"]) == (None, None)
