"""Beside a preload that stands in for the driver, as Nsight Compute's does."""

import pytest
from loader_support import WITHIN_QUOTA, Loader

pytestmark = pytest.mark.no_sanitizer("a sanitizer defines dlopen too")
DRIVER = "open:libcuda.so.1"


@pytest.fixture
def loader(machine):
    return Loader(machine)


@pytest.fixture
def shim(loader):
    return loader.folder / "shim.so"


@pytest.fixture
def both(loader, shim):
    return [loader.machine.library, shim]


def test_what_is_not_hooked_is_found_as_it_is_bare(loader, shim, both):
    steps = [DRIVER, "sym:last:cuDeviceGetCount", "sym:last:cuMemAlloc_v2", "sym:last:no_such_name"]
    bare = loader.run(*steps, preload=[shim])[1:]
    assert [loader.place(line)[0] for line in bare] == ["shim.so", None, None]
    assert loader.run(*steps, preload=both)[1:] == bare


@pytest.mark.parametrize("route", ["dlsym", "proc"])
@pytest.mark.parametrize("order", [1, -1], ids=["ours first", "the shim first"])
def test_the_limits_hold(loader, shim, both, route, order):
    steps = (DRIVER, f"total:{route}")
    assert loader.run(*steps, preload=both[::order])[-1] == WITHIN_QUOTA
    bare = loader.run(*steps, preload=[shim])[-1]
    assert bare.startswith("result=0") and bare != WITHIN_QUOTA


def test_a_linked_program_is_limited(loader, both):
    assert loader.run("total:linked", probe="now", preload=both) == [WITHIN_QUOTA]
