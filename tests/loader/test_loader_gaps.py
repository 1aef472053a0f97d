"""A program that takes a function which is newer than our tables is warned, by every route."""

import subprocess

import pytest
from loader_support import Loader, deep

UNKNOWN = ["cuMemFree_v9", "cuMemcpySideways"]
HARMLESS = ["cuMemHostAlloc_v9", "cuDeviceGetColour"]


@pytest.fixture
def loader(machine):
    return Loader(machine)


def plugin(loader, text, *libraries):
    path = loader.machine.scratch / "plugin.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-x", "none", *libraries, "-o", path]
    subprocess.run(command, input=text.encode(), check=True)
    return path


def caller_of(loader, name):
    return plugin(loader, f"int {name}(void); int use(void) {{ return {name}(); }}", loader.odd)


def assert_as_bare(loader, *steps, unknown=None):
    steps = (f"open:{loader.odd}", *steps)
    warns = unknown and f"{unknown} is newer than this Tranche"
    ours, bare = loader.run(*steps, warns=warns), loader.run(*steps, preload=[])
    assert all(loader.wrapper(a) == "cuInit" or a == b for a, b in zip(ours, bare, strict=True))


@pytest.mark.parametrize("name", UNKNOWN)
def test_dlsym_warns_once(loader, name):
    assert_as_bare(loader, f"sym:last:{name}", "call", f"sym:last:{name}", unknown=name)


def test_proc_address_warns_once_of_a_new_name(loader):
    assert_as_bare(loader, *["proc:1:cuMemcpySideways:99000:0"] * 2, unknown="cuMemcpySideways")


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_linked_reference_warns_at_the_first_use_of_the_driver(loader, name):
    assert_as_bare(loader, f"open:{caller_of(loader, name)}", "sym:last:cuInit", unknown=name)


@pytest.mark.parametrize("flags", ["", pytest.param("deep", marks=deep)])
@pytest.mark.parametrize(
    "then",
    [["sym:last:use", "close"], ["open:plugin_plain.so"], []],
    ids=["dlsym", "dlopen", "exit"],
)
def test_so_does_one_in_a_later_plugin(loader, flags, then):
    opening = f"open:{caller_of(loader, UNKNOWN[0])}:{flags}"
    assert_as_bare(loader, "sym:last:cuInit", opening, *then, unknown=UNKNOWN[0])


@pytest.mark.parametrize("name", HARMLESS)
def test_an_exempt_function_or_one_of_no_kind_gives_no_warning(loader, name):
    steps = [f"sym:last:{name}", f"proc:1:{name.split('_')[0]}:99000:0"]
    assert_as_bare(loader, *steps, f"open:{caller_of(loader, name)}", "sym:last:use")


def test_nor_does_a_name_that_the_driver_lacks(loader):
    text = "int cuMemAllocMine(void) { return 0; }"
    text += "__attribute__((weak)) int cuLaunchTheirs(void); void *theirs = cuLaunchTheirs;"
    steps = ["sym:last:cuInit", "sym:last:cuMemAlloc_v9", f"open:{plugin(loader, text)}"]
    assert_as_bare(loader, *steps, "sym:last:cuMemAllocMine")


LOOK_UP_BESIDE_A_WALK = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <time.h>

static void *look_up(void *name) { return dlsym(RTLD_DEFAULT, name); }

static int wait_for_lookup(struct dl_phdr_info *object, size_t size, void *thread)
{
    pthread_create(thread, NULL, look_up, "getpid");
    return pthread_timedjoin_np(*(pthread_t *)thread, NULL, &(struct timespec){time(0) + 20}) + 1;
}

int use(void)
{
    pthread_t thread;
    return dl_iterate_phdr(wait_for_lookup, &thread) - 1;
}
"""


@pytest.mark.no_sanitizer("a sanitizer may walk the list itself when a thread starts")
def test_dlsym_leaves_the_loaders_list_unlocked(loader):
    """A fork while that lock is held would leave the child unable to load anything."""
    opening = f"open:{plugin(loader, LOOK_UP_BESIDE_A_WALK, '-pthread', '-ldl')}"
    assert_as_bare(loader, "sym:last:cuInit", opening, "sym:last:use", "call")


SHIM_ON_THE_DRIVER = """
#define _GNU_SOURCE
#include <dlfcn.h>

int cuInit(unsigned flags) { return 0; }

void *dlopen(const char *file, int mode)
{
    return ((__typeof__(dlopen) *)dlsym(RTLD_NEXT, "dlopen"))(file, mode);
}
"""


@pytest.mark.no_sanitizer("a sanitizer's own dlopen comes before the shim's")
def test_a_harmless_function_found_through_a_shim_gives_no_warning(loader):
    shim = plugin(loader, SHIM_ON_THE_DRIVER, "-Wl,--no-as-needed", loader.odd, "-ldl")
    library = loader.machine.library
    found = loader.run(f"open:{library}", "sym:last:cuDeviceGetCount", preload=[library, shim])[-1]
    assert loader.place(found)[0].startswith("libcuda.so")
