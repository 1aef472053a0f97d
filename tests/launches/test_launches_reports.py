"""How often a failure is told, under what name, and what `status` and `--report` show of it."""

import shutil
import struct

import pytest
from cli_support import hold, overwrite, record_of, status, write_at
from launches_support import OUT_OF_RESOURCES, REGISTERS, Program

# See src/ledger/record.h.
RECORD_BYTES_OFFSET, SAVED_CALLS_OFFSET, ANNEX_OFFSET = 12, 280, 397824
MANGLED, READABLE = "_ZN3sim4stepIdLi3EEEvPT_", "void sim::step<double, 3>(double*)"
LOAD_CXX = "bool(ctypes.CDLL('libstdc++.so.6'))"


def failures(machine, name="job"):
    (tenant,) = [each for each in status(machine)["tenants"] if each["name"] == name]
    return tenant["failed_launches"], tenant["last_launch_failure"]


def fail(program, name="step_medium"):
    assert program.do("launch", name, block=300) == OUT_OF_RESOURCES


def explained(name):
    return f"{name} failed to launch: {REGISTERS}"


def billion_laughs():
    """Each argument is a pair of the one before, by reference."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"
    return "_Z1f1PIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits)


def test_each_kernel_and_cause_is_told_once_and_always_counted(machine):
    program = Program(machine)
    program.launches("plain")
    assert failures(machine) == (0, None)
    program.evaluate("[launch('step_medium', block=n) for n in (*range(257, 1025), 300)]")
    assert program.do("load", "step_medium") == 0
    fail(program)
    assert len(program.said()) == 1
    assert failures(machine) == (770, explained("step_medium"))
    assert "is empty" in program.fails(1, "step_medium", grid=0)


def test_the_lines_stop_at_a_cap_and_the_record_goes_on(machine):
    program = Program(machine)
    program.evaluate("[launch(f'variant_{n}', block=300) for n in range(60)]")
    *lines, last = program.said()
    assert lines == [f"tranche: {explained(f'variant_{n}')}" for n in range(20)]
    assert "no longer reported here" in last
    assert failures(machine) == (60, explained("variant_59"))


def test_threads_that_fail_together_tell_it_once(machine):
    program = Program(machine)
    program.launches("step_medium")
    pool = "__import__('concurrent.futures').futures.ThreadPoolExecutor(4)"
    job = "lambda _: cu.cuCtxSetCurrent(context) or launch('step_medium', block=300)"
    assert program.evaluate(f"list({pool}.map({job}, range(200)))") == [OUT_OF_RESOURCES] * 200
    assert program.said() == [f"tranche: {explained('step_medium')}"]
    assert failures(machine) == (200, explained("step_medium"))


def test_quiet_silences_the_line_and_not_the_report(machine):
    program = Program(machine, "--report", TRANCHE_LOG="quiet")
    fail(program, MANGLED)
    fail(program, MANGLED)
    assert program.said() == []
    text = machine.run(machine.tranche, "status").stdout
    assert "\n2 launches failed in tenant job of " in text
    assert f"The last:\n  {explained(READABLE)}\n" in text
    write_at(record_of(machine, "job"), SAVED_CALLS_OFFSET, struct.pack("Q", 41))
    assert status(machine)["tenants"][0]["saved_calls"] == 41
    assert program.finish()[:2] == [
        "tranche: job: 41 attribute calls saved",
        f"tranche: job: 2 launches failed; the last: {explained(READABLE)}",
    ]


def test_a_parent_counts_its_nested_tenants_failures(machine):
    program = Program(machine, "--name=lab", "--", machine.tranche, "run", "--name=job")
    fail(program)
    assert failures(machine, "lab") == failures(machine) == (1, explained("step_medium"))


@pytest.mark.no_sanitizer("the sanitizers bring a C++ runtime")
def test_the_line_is_readable_once_the_program_has_a_demangler(machine):
    program = Program(machine)
    fail(program, "_Z5earlyPf")
    program.evaluate(LOAD_CXX)
    fail(program, MANGLED)
    assert program.said() == [f"tranche: {explained(name)}" for name in ("_Z5earlyPf", READABLE)]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("k" * 5000, "k" * 237 + "..."),
        (
            "_ZN2at12_GLOBAL__N_16kernelI" + "i" * 3000 + "EEvv",
            "at::(anonymous namespace)::kernel<...>",
        ),
        (billion_laughs(), "f(...)"),
        ("_Z" + "P" * 900, "_Z" + "P" * 235 + "..."),
        ("_Znot_cxx", "_Znot_cxx"),
    ],
    ids=["long", "long C++", "exponential", "deep", "malformed"],
)
def test_an_awkward_name_is_cut_and_the_reason_stays_whole(machine, name, shown):
    program = Program(machine)
    program.evaluate(LOAD_CXX)
    fail(program, name)
    assert program.said() == [f"tranche: {explained(shown)}"]
    assert failures(machine) == (1, explained(shown))


def test_a_short_name_that_stands_for_gigabytes_is_left_as_it_is(machine):
    program = Program(machine)
    program.evaluate(LOAD_CXX)
    name = billion_laughs()[:240]
    fail(program, name)
    assert program.said() == [f"tranche: {explained(name)}"]


def test_an_unprintable_name_is_escaped(machine):
    program = Program(machine)
    assert program.do("load", '"\x1b[2J\u202e"') == 0
    fail(program, '"\x1b[2J\u202e"')
    text = explained(r'"\x1b[2J\xe2\x80\xae"')
    assert (program.said(), failures(machine)) == ([f"tranche: {text}"], (1, text))


def test_a_torn_text_gives_way_to_the_one_before(machine):
    program = Program(machine)
    fail(program, "earlier")
    fail(program, "later")
    overwrite(record_of(machine, "job"), b"later", b"lat\0r")
    assert failures(machine) == (2, explained("earlier"))
    write_at(record_of(machine, "job"), ANNEX_OFFSET, b"\xff" * 8192)
    assert failures(machine) == (2, None)


def test_the_record_of_an_older_release_has_no_text_and_no_false_zero(machine):
    hold(machine, "--name=job")
    record = record_of(machine, "job")
    write_at(record, RECORD_BYTES_OFFSET, struct.pack("I", ANNEX_OFFSET))
    with record.open("r+b") as file:
        file.truncate(ANNEX_OFFSET)
    program = Program(machine)
    program.launches("plain")
    assert failures(machine) == (None, None)
    assert program.fails(OUT_OF_RESOURCES, "step_medium", block=300) == REGISTERS
    assert failures(machine) == (1, None)


@pytest.mark.parametrize("handles", ["functions", "kernels"])
def test_a_driver_that_tells_no_names(machine, handles):
    older = shutil.copytree(
        machine.build / "sim",
        machine.scratch / "older",
        ignore=lambda _, names: [n for n in names if ".so" not in n],
    )
    driver = older / "libcuda.so.1"
    driver.write_bytes(
        driver.read_bytes()
        .replace(b"GetName\0", b"GetNamE\0")
        .replace(b"DeviceGetNamE", b"DeviceGetName")
    )
    program = Program(machine, options=[handles], LD_LIBRARY_PATH=older)
    assert not program.evaluate("hasattr(cu, 'cuFuncGetName')")
    assert program.fails(OUT_OF_RESOURCES, "step_medium", block=300) == REGISTERS
