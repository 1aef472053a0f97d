"""Every way of reaching NVML, with the same steps run bare as the oracle."""

import shutil
import subprocess
from pathlib import Path

import pytest
from loader_support import ADDRESS, LINK_STYLES, WITHIN_QUOTA, Loader, deep

NVML = "open:libnvidia-ml.so.1"
HOOK = "nvmlDeviceGetMemoryInfo"

scenario = pytest.mark.scenario


@pytest.fixture
def loader(machine):
    return Loader(machine)


def nvml_path(loader):
    return Path(ADDRESS.search(loader.run(NVML, f"sym:last:{HOOK}", preload=[])[1])[1])


@scenario
@pytest.mark.parametrize("style", LINK_STYLES)
def test_a_linked_program_or_plugin_sees_the_quota(loader, style):
    assert loader.run("nvml:linked", probe=f"nvml_{style}") == [WITHIN_QUOTA]
    assert loader.run("nvml:linked", probe=f"nvml_{style}", preload=[]) != [WITHIN_QUOTA]
    assert loader.run(f"open:plugin_nvml_{style}.so", "enter", "nvml:linked")[-1] == WITHIN_QUOTA


@scenario
def test_references_that_wait_for_a_global_open_see_the_quota(loader):
    steps = ["open:plugin_nvml_unresolved.so", "enter", f"{NVML}:global", "nvml:linked"]
    assert loader.run(*steps)[-1] == WITHIN_QUOTA


@scenario
def test_nvml_is_known_under_any_name(loader, tmp_path):
    link = tmp_path / "another-name.so"
    link.symlink_to(nvml_path(loader))
    assert loader.run(f"open:{link}", "nvml:dlsym")[-1] == WITHIN_QUOTA


@scenario
def test_dlsym_gives_the_wrapper_of_every_hook(loader):
    names = sorted(name for name in loader.exports if name.startswith("nvml"))
    assert HOOK in names
    assert loader.compare(NVML, *(f"sym:last:{name}" for name in names))[1:] == names


@scenario
def test_other_names_and_failures_are_as_bare(loader):
    names = ["nvmlInit_v2", "nvmlInternalGetExportTable", f"{HOOK}_v9", "nvml", "nv", "cuInit"]
    steps = [f"sym:{scope}:{name}" for scope in ("last", "default", "next") for name in names]
    assert not any(loader.compare(NVML, *steps))


@scenario
@pytest.mark.parametrize(
    ("opening", "found"),
    [([], None), ([NVML], None), ([f"{NVML}:global"], HOOK)],
    ids=["absent", "local", "global"],
)
def test_the_global_scope_holds_nvml_only_if_it_does_bare(loader, opening, found):
    steps = ["open:", *(f"sym:{scope}:{HOOK}" for scope in ("last", "default", "next"))]
    assert loader.compare(*opening, *steps)[-3:] == [found] * 3


@pytest.mark.no_sanitizer("an instrumented library has symbol versions")
def test_dlvsym_gives_the_wrapper_and_nvmls_own_lookup_does_not(loader, tmp_path):
    def built(name, text, *flags):
        command = ["cc", "-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libnvidia-ml.so.1", *flags]
        subprocess.run([*command, "-x", "c", "-", "-o", tmp_path / name], input=text, check=True)
        return f"open:{tmp_path / name}:global"

    hook = f"int {HOOK}(void) {{ return 0; }}".encode()
    unversioned = built("libnvidia-ml.so.unversioned", hook, "-nostdlib")
    assert loader.compare(unversioned, f"vsym:last:{HOOK}:ANY")[-1] == HOOK

    finder = f'#include <dlfcn.h>\nint finds(void) {{ return dlsym(0, "{HOOK}") == {HOOK}; }}'
    looking = built("looking.so", hook + b"\n" + finder.encode(), "-ldl")
    assert loader.run(looking, "sym:last:finds", "call")[-1] == "result=1"


@deep
@scenario
@pytest.mark.parametrize(
    "steps",
    [
        *([f"open:plugin_nvml_{style}.so:deep", "enter", "nvml:linked"] for style in LINK_STYLES),
        [f"{NVML}:deep", "nvml:dlsym"],
        ["open:plugin_plain.so:deep", "enter", f"{NVML}:deep", "nvml:dlsym"],
    ],
    ids=[*LINK_STYLES, "nvml", "dlsym"],
)
def test_what_a_deep_binding_reaches_sees_the_quota(loader, steps):
    assert loader.run(*steps)[-1] == WITHIN_QUOTA


@deep
@scenario
def test_a_pointer_cached_by_a_deep_constructor_is_replaced(loader):
    assert loader.compare("open:plugin_nvml_early.so:deep", "enter", "stored")[-1] == HOOK


@scenario
def test_a_lookup_from_a_constructor_is_caught(loader):
    assert loader.compare("stored", probe="nvml_early") == [HOOK]


@scenario
def test_both_libraries_show_one_total(loader):
    lines = loader.run(NVML, "nvml:dlsym", "open:libcuda.so.1", "total:dlsym", NVML, "nvml:dlsym")
    assert lines[1::2] == [WITHIN_QUOTA] * 3


def test_the_stub_can_be_tried_and_then_left_for_nvml(loader):
    stub = loader.folder / "nvml_stub" / "libnvidia-ml.so.1"
    lines = loader.run(f"open:{stub}", "nvml:dlsym", "close", NVML, "nvml:dlsym")
    assert (lines[1], lines[-1]) == ("result=1 total=0", WITHIN_QUOTA)


@pytest.mark.parametrize("route", ["linked", "dlsym"])
def test_the_stub_gets_only_the_programs_own_calls(loader, tmp_path, route):
    def calls(log, **options):
        env = {"LD_LIBRARY_PATH": loader.folder / "nvml_stub", "STUB_LOG": log}
        lines = loader.run(NVML, f"nvml:{route}", probe="nvml_lazy", **options, **env)
        return lines, log.read_text()

    assert calls(tmp_path / "ours") == calls(tmp_path / "bare", preload=[])


def test_a_second_copy_works_as_bare_and_is_reported(loader, tmp_path):
    copy = shutil.copy(nvml_path(loader), tmp_path)
    steps = [NVML, "nvml:dlsym", f"open:{copy}", "nvml:dlsym", "nvml:dlsym"]
    lines = loader.run(*steps, warns="two copies of libnvidia-ml.so.1")
    assert (lines[1], lines[-1]) == (WITHIN_QUOTA, loader.run(*steps, preload=[])[-1])


@scenario
def test_neither_library_is_loaded_for_the_sake_of_the_view(loader, machine):
    assert loader.run(f"sym:default:{HOOK}", "pages:libnvidia-ml")[-1] == "pages:"
    steps = [NVML, "nvml:dlsym", "pages:libcuda"]
    assert loader.run(*steps)[-1] == loader.run(*steps, preload=[])[-1]
    assert not machine.state.exists()


def test_a_program_that_looks_for_nvml_and_finds_none_is_as_bare(loader):
    env = {"LD_LIBRARY_PATH": loader.folder}
    if loader.run(NVML, preload=[], **env)[0].startswith("something"):
        pytest.skip("this machine has an NVIDIA driver")
    assert not any(loader.compare(NVML, f"sym:default:{HOOK}", f"sym:next:{HOOK}", **env))
