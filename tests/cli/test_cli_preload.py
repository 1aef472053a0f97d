"""A run that could not hold its limits is refused, or at least not silent."""

import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from cli_support import assert_refused, executable, install, records, run

NOBODY = 65534
ECHO = Path(shutil.which("echo"))
ENV = shutil.which("env")
SPARC_V9 = struct.pack("<H", 43)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to give files away")


def patched(image, offset, replacement):
    return image[:offset] + replacement + image[offset + len(replacement) :]


def compile_program(folder, compiler, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    source = '#include <stdio.h>\nint main(void) { puts("ran"); }'
    command = [compiler, *flags, "-x", "c", "-", "-o", folder / "program"]
    subprocess.run(command, input=source, text=True, check=True)
    return folder / "program"


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("static"), "cc", "-static")


@pytest.fixture
def open_folder():
    """A folder that another user can reach, on a file system that honours setuid."""
    with tempfile.TemporaryDirectory() as name:
        if os.statvfs(name).f_flag & os.ST_NOSUID:
            pytest.skip("the temporary directory is mounted nosuid")
        os.chmod(name, 0o755)
        yield Path(name)


def test_the_library_is_found_from_the_programs_real_path(machine):
    link = machine.scratch / "link"
    link.symlink_to(install(machine, machine.scratch / "opt"))
    result = machine.run(link, "run", "--", "printenv", "LD_PRELOAD")
    assert result.stdout.strip().split(":")[0] == str(machine.scratch / "opt/lib/libtranche.so")


def test_a_missing_library_is_refused(machine):
    program = install(machine, machine.scratch / "opt")
    library = machine.scratch / "opt/lib/libtranche.so"
    library.unlink()
    assert_refused(machine.run(program, "run", "--", "echo", "ran"), library, "No such file")
    assert records(machine) == []


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda image: b"", "not a shared library"),
        (lambda image: b"garbage" * 100, "not a shared library"),
        (lambda image: ECHO.read_bytes(), "not a shared library"),
        (lambda image: image[:20], "truncated"),
        (lambda image: image[:8192], "truncated"),
        (lambda image: patched(image, 18, SPARC_V9), "architecture"),
        (lambda image: image.replace(b"cuGetProc", b"xxxxxxxxx"), "other library"),
    ],
)
def test_a_damaged_library_is_refused(machine, damage, says):
    program = install(machine, machine.scratch / "opt")
    library = machine.scratch / "opt/lib/libtranche.so"
    library.write_bytes(damage(library.read_bytes()))
    assert_refused(machine.run(program, "run", "--", "echo", "ran"), library, says)


@pytest.mark.parametrize("folder", ["a b", "a:b", "$LIB"])
def test_a_path_that_the_loader_would_misread_is_refused(machine, folder):
    program = install(machine, machine.scratch / folder)
    assert_refused(machine.run(program, "run", "--", "echo", "ran"), folder, "LD_PRELOAD")


@pytest.mark.parametrize(
    ("build_command", "says"),
    [(["cc", "-static"], "static"), (["cc", "-static-pie"], "static"), (["musl-gcc"], "musl")],
    ids=["plain", "pie", "other libc"],
)
def test_a_program_without_glibcs_loader_is_refused(machine, build_command, says):
    program = compile_program(machine.scratch, *build_command)
    assert_refused(run(machine, "--", program), program, says)
    assert records(machine) == []


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda image: patched(image, 4, b"\1"), "32-bit"),
        (lambda image: patched(image, 18, SPARC_V9), "another architecture"),
        (lambda image: image[:2000], "truncated"),
    ],
)
def test_a_program_that_is_not_native_is_refused(machine, damage, says):
    program = executable(machine.scratch / "program", damage(ECHO.read_bytes()))
    assert_refused(run(machine, "--", program, "ran"), says)


def test_the_check_follows_the_search_path_interpreters_and_env(machine, static):
    first = executable(machine.scratch / "first", f"#! {static} -x\n")
    commands = [
        ["program"],
        [first],
        [executable(machine.scratch / "second", f"#!{first}\n")],
        [executable(machine.scratch / "by-env", f"#!{ENV} program\n")],
        [executable(machine.scratch / "split", f"#!{ENV} -S A=1 program -x\n")],
        [ENV, "-u", "HOME", "A=1", "program"],
        [ENV, f"PATH={machine.scratch}", "first"],
    ]
    for command in commands:
        result = run(machine, "--", *command, env={"PATH": static.parent})
        assert_refused(result, static, "statically linked")


@needs_root
@pytest.mark.parametrize(("mode", "says"), [(0o4755, "is setuid"), (0o2755, "is setgid")])
def test_set_id_bits_are_refused_where_they_take_effect(machine, open_folder, mode, says):
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("no_new_privs makes these bits void")
    program = executable(open_folder / "echo", ECHO.read_bytes())
    program.chmod(mode)
    assert run(machine, "--", program, "ran").stdout == "ran\n"
    os.chown(program, NOBODY, NOBODY)
    program.chmod(mode)
    assert_refused(run(machine, "--", program, "ran"), says)


@needs_root
def test_file_capabilities_are_refused_for_all_but_root(machine, open_folder):
    program = executable(open_folder / "echo", ECHO.read_bytes())
    version_2, net_bind_service = 0x02000000, 1 << 10
    try:
        capabilities = struct.pack("<5I", version_2, net_bind_service, 0, 0, 0)
        os.setxattr(program, "security.capability", capabilities)
    except OSError as error:
        pytest.skip(f"cannot set file capabilities: {error}")
    assert run(machine, "--", program, "ran").stdout == "ran\n"
    result = machine.run(install(machine, open_folder), "run", "--", program, "ran", user=NOBODY)
    assert_refused(result, "file capabilities")


@pytest.mark.parametrize("name", ["sudo", "su", "doas", "docker", "podman", "ssh"])
def test_a_launcher_gets_a_warning_even_if_static(machine, static, name):
    stand_in = executable(machine.scratch / name, static.read_bytes())
    result = run(machine, "--memory", "4G", "--", stand_in)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert result.stderr.startswith(f"tranche: warning: {name} ")
    assert "tranche run" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "warns"),
    [
        (["-i"], True),
        (["-"], True),
        (["--ignore-environment"], True),
        (["-C", "/", "-i"], True),
        (["--chdir=/", "--ignore-signal=HUP", "-i"], True),
        (["--chdir", "/"], False),
        (["-u", "LD_PRELOAD"], True),
        (["--unset=TRANCHE_NAME"], True),
        (["LD_PRELOAD=libm.so.6"], True),
        (["-uHOME", "A=1"], False),
        ([], False),
    ],
)
def test_env_gets_a_warning_only_when_it_drops_the_limits(machine, arguments, warns):
    result = run(machine, "--memory", "4G", "--", "env", *arguments, ECHO, "ran")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert ("tranche: warning: env" in result.stderr) == warns
