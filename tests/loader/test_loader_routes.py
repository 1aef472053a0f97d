"""Every way of reaching the driver, with the same steps run bare as the oracle."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from loader_support import ADDRESS, LINK_STYLES, WITHIN_QUOTA, Loader, deep

DRIVER = "open:libcuda.so.1"
VERSIONS = [11030, 11040, 11070, 12000, 12020, 12050, 12080, 13000]
PER_THREAD = 2

scenario = pytest.mark.scenario
caller_matters = pytest.mark.no_sanitizer("a sanitizer's own dlopen hides the caller")
second_allocator = pytest.mark.no_sanitizer("a sanitizer cannot share malloc or dlsym")


@pytest.fixture
def loader(machine):
    return Loader(machine)


def driver_path(loader):
    return Path(ADDRESS.search(loader.run(DRIVER, "sym:last:cuInit", preload=[])[1])[1])


@scenario
@pytest.mark.parametrize("style", LINK_STYLES)
def test_a_linked_program_is_limited(loader, style):
    assert loader.run("total:linked", probe=style) == [WITHIN_QUOTA]
    assert loader.run("total:linked", probe=style, preload=[]) != [WITHIN_QUOTA]
    assert loader.compare("stored", probe=style) == ["cuMemFree_v2"]


@scenario
@pytest.mark.parametrize("style", LINK_STYLES)
def test_a_linked_plugin_is_limited(loader, style):
    assert loader.run(f"open:plugin_{style}.so", "enter", "total:linked")[-1] == WITHIN_QUOTA


@scenario
@pytest.mark.parametrize("route", ["dlsym", "proc"])
def test_a_program_that_opens_the_driver_is_limited(loader, route):
    assert loader.run(DRIVER, f"total:{route}")[-1] == WITHIN_QUOTA


@scenario
def test_the_driver_is_known_under_any_name(loader, tmp_path):
    link = tmp_path / "another-name.so"
    link.symlink_to(driver_path(loader))
    assert loader.run(f"open:{link}", "total:dlsym")[-1] == WITHIN_QUOTA


@scenario
def test_dlsym_gives_the_wrapper_of_every_hook(loader):
    names = sorted(name for name in loader.exports if name.startswith("cu"))
    _, *wrappers = loader.compare(DRIVER, *(f"sym:last:{name}" for name in names))
    assert "cuLaunchKernel_ptsz" in wrappers
    assert all(wrapper in (name, None) for name, wrapper in zip(names, wrappers, strict=True))


@scenario
@pytest.mark.parametrize("form", [1, 2])
@pytest.mark.parametrize("flags", [0, 1, PER_THREAD])
def test_proc_address_gives_the_wrapper_of_the_drivers_choice(loader, form, flags):
    bases = {re.sub(r"(_v\d)?(_pt..)?$", "", name) for name in loader.exports if name[0] == "c"}
    names = [*sorted(bases), "cuDeviceGetCount", "cuNoSuchFunction", ""]
    steps = [f"proc:{form}:{name}:{version}:{flags}" for name in names for version in VERSIONS]
    steps += [f"proc:{form}:cuMemAlloc:2000:{flags}", f"proc:{form}:cuInit:99000:{flags}"]
    wrappers = loader.compare(DRIVER, *steps)
    assert ("cuLaunchKernel_ptsz" if flags == PER_THREAD else "cuLaunchKernel") in wrappers


@scenario
@pytest.mark.parametrize("form", [1, 2])
def test_per_thread_variants_begin_at_version_7000(loader, form):
    steps = [f"proc:{form}:cuLaunchKernel:{version}:{PER_THREAD}" for version in (4000, 7000)]
    assert loader.compare(DRIVER, *steps) == [None, None, "cuLaunchKernel_ptsz"]


@scenario
@pytest.mark.parametrize(("form", "result"), [(1, 500), (2, 0)])
def test_a_missing_name_gets_the_drivers_own_answer(loader, form, result):
    line = loader.run(DRIVER, f"proc:{form}:cuNoSuchFunction:12000:0")[-1]
    assert re.match(rf"result={result} status=\d nothing ", line)


@scenario
def test_other_names_and_failures_are_as_bare(loader):
    names = ["cuDeviceGetCount", "cuNoSuchFunction", "cudnnCreate", "curl_easy_init", "getpid"]
    steps = [f"sym:{scope}:{name}" for scope in ("last", "default", "next") for name in names]
    assert not any(loader.compare(DRIVER, *steps, "open:no-such.so"))


@scenario
@pytest.mark.parametrize(
    ("opening", "found"),
    [([], None), ([DRIVER], None), ([f"{DRIVER}:global"], "cuInit")],
    ids=["absent", "local", "global"],
)
def test_the_global_scope_holds_the_driver_only_if_it_does_bare(loader, opening, found):
    steps = ["open:", "sym:last:cuInit", "sym:default:cuInit", "sym:next:cuInit"]
    assert loader.compare(*opening, *steps)[-3:] == [found] * 3


@scenario
@pytest.mark.parametrize("plugin", ["plugin_lazy.so", "parent.so"])
def test_a_plugin_keeps_its_local_scope(loader, plugin):
    steps = ["sym:default:cuInit", "sym:next:cuInit"]
    wrappers = loader.compare(f"open:{plugin}", *steps, "enter", *steps)
    assert wrappers == [None, None, None, None, "cuInit", "cuInit"]


@pytest.mark.parametrize("plugin", ["plain", "unoptimised"])
def test_rtld_next_starts_after_its_caller(loader, plugin):
    steps = [f"open:plugin_{plugin}.so:global", "sym:next:run_step", "enter", "sym:next:run_step"]
    assert not any(loader.compare(*steps, "sym:next:getpid", "sym:next:cuInit"))
    assert loader.run(*steps)[-1].startswith("nothing")


def test_dlvsym_is_as_bare(loader):
    versioned = ["vsym:next:memfrob:GLIBC_2.2.5", "vsym:default:memfrob:NO_SUCH_VERSION"]
    assert not any(loader.compare(*versioned, "vsym:default:cuInit:ANY"))


@pytest.mark.no_sanitizer("an instrumented driver has symbol versions")
def test_dlvsym_gives_the_wrapper_where_it_finds_the_driver(loader, tmp_path):
    unversioned = tmp_path / "libcuda.so.1"
    command = ["cc", "-shared", "-nostdlib", "-Wl,-soname,libcuda.so.1", "-x", "c", "-"]
    text = b"int cuInit(void) { return 0; }"
    subprocess.run([*command, "-o", unversioned], input=text, check=True)
    assert loader.compare(f"open:{unversioned}", "vsym:last:cuInit:ANY")[-1] == "cuInit"


@scenario
def test_dlsym_taken_from_a_handle_on_libc_is_still_ours(loader):
    lines = loader.run("open:libdl.so.2", "sym:last:dlsym", DRIVER, "found:cuInit")
    assert loader.wrapper(lines[-1]) == "cuInit"


@caller_matters
@pytest.mark.parametrize("flags", ["", "deep"])
@pytest.mark.parametrize("file", ["hidden.so", "$ORIGIN/private/hidden.so"])
def test_dlopen_searches_the_callers_paths(loader, file, flags):
    steps = ["open:hidden.so", "open:plugin_runpath.so", "enter", f"open:{file}:{flags}"]
    lines = loader.run(*steps, "enter", "total:linked")
    assert [line.split()[0] for line in lines[:4]] == [
        "nothing",
        "something",
        "entered",
        "something",
    ]
    assert lines[-1] == WITHIN_QUOTA


@deep
@scenario
@pytest.mark.parametrize("flags", ["deep", "deep,now"])
@pytest.mark.parametrize("style", LINK_STYLES)
def test_a_deeply_bound_plugin_is_limited_and_otherwise_unchanged(loader, style, flags):
    opening = [f"open:plugin_{style}.so:{flags}", "enter"]
    assert loader.run(*opening, "owner", "total:linked")[-2:] == ["plugin", WITHIN_QUOTA]
    wrappers = loader.compare(*opening, f"pages:plugin_{style}.so", "stored", "sym:default:cuInit")
    assert wrappers[-2:] == ["cuMemFree_v2", "cuInit"]


@deep
@scenario
@pytest.mark.parametrize(
    "steps",
    [
        [f"{DRIVER}:deep", "total:dlsym"],
        ["open:plugin_plain.so:deep", "enter", DRIVER, "total:dlsym"],
        ["open:plugin_plain.so:deep", "enter", f"{DRIVER}:deep", "total:proc"],
        ["open:parent.so:deep", "enter", "total:dlsym"],
        ["open:plugin_plain.so:deep", "enter", "open:plugin_now.so:deep", "enter", "total:linked"],
        ["open:plugin_now.so:deep", "close", "open:plugin_now.so:deep", "enter", "total:linked"],
    ],
    ids=["driver", "dlsym", "proc", "dependency", "in turn", "reopened"],
)
def test_what_a_deep_binding_reaches_is_limited(loader, steps):
    assert loader.run(*steps)[-1] == WITHIN_QUOTA


@deep
def test_a_failed_deep_open_is_as_bare(loader):
    assert not any(loader.compare("open:no-such.so:deep", "open:plugin_plain.so:deep", "owner"))


@deep
@scenario
def test_a_pointer_cached_by_a_deep_constructor_is_replaced(loader):
    assert loader.compare("open:plugin_early.so:deep", "enter", "stored")[-1] == "cuMemFree_v2"


@deep
@scenario
def test_a_deep_constructor_that_starts_cuda_is_reported(loader):
    steps = ["open:plugin_early.so:deep", "enter", DRIVER, "total:dlsym"]
    lines = loader.run(*steps, warns="plugin_early.so started CUDA", EARLY_INIT=1)
    assert lines[-1] == WITHIN_QUOTA


@deep
def test_a_driver_in_another_namespace_is_reported(loader):
    assert not any(loader.compare("mopen:plugin_plain.so", "mopen:no-such.so"))
    assert loader.run(f"mopen:{loader.odd}", warns="dlmopen")[0].startswith("something")


@scenario
def test_a_lookup_from_a_constructor_is_caught(loader):
    assert loader.compare("stored", probe="early") == ["cuMemFree_v2"]


@second_allocator
@scenario
@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_another_interposer_leaves_the_limit_in_force(loader, order):
    preload = [loader.folder / "neighbour.so", loader.machine.library][::order]
    assert loader.run("total:linked", probe="lazy", preload=preload) == [WITHIN_QUOTA]
    assert loader.run("open:", "total:dlsym", probe="lazy", preload=preload)[-1] == WITHIN_QUOTA


@second_allocator
def test_a_later_hook_on_dlsym_still_runs(loader):
    preload = [loader.machine.library, loader.folder / "dlsym_neighbour.so"]
    lines = loader.run(
        "sym:default:only_from_the_neighbour", DRIVER, "total:dlsym", preload=preload
    )
    assert loader.place(lines[0])[0] == "dlsym_neighbour.so"
    assert lines[-1] == WITHIN_QUOTA


def test_what_a_driver_lacks_stays_missing(loader):
    steps = ["sym:last:cuInit", "sym:last:cuLaunchKernelEx", "sym:default:cuLaunchKernelEx"]
    assert loader.compare(f"open:{loader.odd}:global", *steps) == [None, "cuInit", None, None]


def test_the_drivers_own_lookups_find_the_driver(loader):
    lines = loader.run(f"open:{loader.odd}:global", "sym:last:finds_itself", "call")
    assert lines[-1] == "result=1"


@pytest.mark.parametrize(
    ("request_", "wrapper"),
    [
        ("cuCtxDestroy:3999:0", "cuCtxDestroy"),
        ("cuCtxDestroy:4000:0", "cuCtxDestroy_v2"),
        ("cuCtxDestroy:13000:2", "cuCtxDestroy_v2"),
        ("cuStreamQuery:12000:0", "cuStreamQuery"),
        ("cuStreamQuery:12000:2", "cuStreamQuery_ptsz"),
        ("cuStreamSynchronize:14000:0", "cuStreamSynchronize"),
        ("cuStreamSynchronize:14000:2", "cuStreamSynchronize_ptsz"),
        ("cuDeviceTotalMem:2000:0", None),
        ("cuDeviceGetCount:14000:0", None),
    ],
)
def test_an_unexported_or_shared_address_is_matched_by_name(loader, request_, wrapper):
    assert loader.wrapper(loader.run(f"open:{loader.odd}", f"proc:1:{request_}")[-1]) == wrapper


@pytest.mark.parametrize(
    ("name", "version"), [("cuMemFree", 13000), ("cuCtxDestroy", 14000), ("cuStreamQuery", 14000)]
)
def test_an_unknown_abi_passes_through_with_one_warning(loader, name, version):
    steps = [
        f"open:{loader.odd}",
        *(f"proc:1:{name}:{version}:{flags}" for flags in (0, 0, PER_THREAD)),
    ]
    ours = loader.run(*steps, warns=f"{name} for CUDA version {version}")
    assert ours == loader.run(*steps, preload=[])


def test_the_stub_can_be_tried_and_then_left_for_the_driver(loader):
    steps = [f"open:{loader.stub}", "total:dlsym", "close", DRIVER, "total:dlsym"]
    lines = loader.run(*steps)
    assert (lines[1], lines[-1]) == ("result=34 total=0", WITHIN_QUOTA)


def test_a_second_driver_is_refused(loader, tmp_path):
    copy = shutil.copy(driver_path(loader), tmp_path)
    steps = [DRIVER, "total:dlsym", f"open:{copy}", "total:dlsym", "total:dlsym"]
    lines = loader.run(*steps, warns="two copies of libcuda.so.1")
    assert (lines[1], lines[-1]) == (WITHIN_QUOTA, "result=801 total=0")


@scenario
def test_the_driver_is_never_loaded_for_a_program_that_does_not_load_it(loader, machine):
    assert loader.run("sym:default:cuInit", "pages:libcuda")[-1] == "pages:"
    assert not machine.state.exists()


def test_a_program_that_looks_for_a_driver_and_finds_none_is_as_bare(loader, machine):
    env = {"LD_LIBRARY_PATH": loader.folder}
    if loader.run(DRIVER, preload=[], **env)[0].startswith("something"):
        pytest.skip("this machine has an NVIDIA driver")
    assert not any(loader.compare(DRIVER, "sym:default:cuInit", "sym:next:cuInit", **env))
    assert not machine.state.exists()


@pytest.mark.no_sanitizer("the shell is not instrumented")
@scenario
def test_a_shell_with_no_driver_is_as_bare(machine):
    script = "umask; trap; ls /proc/self/fd; grep SigBlk /proc/self/status; exit 3"
    env = {"LD_LIBRARY_PATH": None, "TRANCHE_MEMORY": "not a size"}
    bare = machine.run("sh", "-c", script, env=env)
    ours = machine.run("sh", "-c", script, env=env | {"LD_PRELOAD": machine.library})
    assert (ours.returncode, ours.stdout, ours.stderr) == (3, bare.stdout, "")
    assert not machine.state.exists()
