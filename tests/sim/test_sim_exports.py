"""The simulator's functions, held against NVIDIA's headers."""

import ctypes
import importlib.metadata
import re
import subprocess

from sim_support import in_child

PER_THREAD = 2


def declared_versions():
    files = importlib.metadata.files("nvidia-cuda-runtime")
    text = "".join(file.read_text() for file in files if file.name.endswith("Typedefs.h"))
    versions = {}
    for base, version in re.findall(r"\*\s*PFN_(\w+?)_v(\d+)(?:_pt..)?\)", text):
        versions.setdefault(base, set()).add(int(version))
    return versions


@in_child(TRANCHE_SIM_DRIVER="13020")
def test_each_function_is_found_from_a_version_that_introduced_it():
    driver, versions = ctypes.CDLL("libcuda.so.1"), declared_versions()
    with open("/proc/self/maps") as maps:
        path = next(line.split()[-1] for line in maps if "libcuda.so" in line)
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True, env={})
    symbols = re.findall(r" T ((cu\w+?)(?:_v\d)?(_pt..)?)$", listing, re.M)
    assert len(symbols) > 300

    def finds(symbol, base, twin, version):
        address = ctypes.c_void_p()
        flags = ctypes.c_uint64(PER_THREAD if twin else 0)
        driver.cuGetProcAddress_v2(base.encode(), ctypes.byref(address), version, flags, None)
        return address.value == ctypes.cast(driver[symbol], ctypes.c_void_p).value

    def begins_rightly(symbol, base, twin):
        return any(
            finds(symbol, base, twin, version) and not finds(symbol, base, twin, version - 1)
            for version in versions[base]
        )

    assert [each[0] for each in symbols if not begins_rightly(*each)] == []
