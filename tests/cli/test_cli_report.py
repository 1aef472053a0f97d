"""`run --report` stays as the parent, and the caller cannot tell."""

import fcntl
import os
import re
import signal
import sys
import termios

import pytest
from cli_support import GIB, MIB, cuda_client, hold, record_of, records, run, start_client, write_at

# Prints the number of each signal that it gets, with who sent it.
LISTENER = """
import os, signal, sys
if "own-group" in sys.argv:
    os.setpgid(0, 0)
wanted = {signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while True:
    info = signal.sigwaitinfo(wanted)
    print(signal.Signals(info.si_signo).name, flush=True)
"""

# Gives each block back at once, and holds neither at its end.
BRIEF_USE = """
from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p
cuda, context, address = CDLL("libcuda.so.1"), c_void_p(), c_uint64()
assert not any([
    cuda.cuInit(0),
    cuda.cuDevicePrimaryCtxRetain(byref(context), 0),
    cuda.cuCtxSetCurrent(context),
    cuda.cuMemAlloc_v2(byref(address), c_size_t(3 << 30)),
    cuda.cuMemFree_v2(address),
    cuda.cuMemAllocAsync(byref(address), c_size_t(1 << 30), None),
    cuda.cuMemFreeAsync(address, None),
    cuda.cuCtxSynchronize(),
])
"""


def listen(machine, *arguments, **options):
    command = (sys.executable, "-c", LISTENER, *arguments)
    process = machine.start(machine.tranche, "run", "--report", "--", *command, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def heard(process):
    return process.stdout.readline().strip()


def wait_until_stopped(process):
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])


@pytest.fixture
def terminal():
    """The keyboard's end of a terminal, and options that make a process its session's leader."""
    keyboard_fd, device_fd = os.openpty()
    options = {
        "start_new_session": True,
        "preexec_fn": lambda: fcntl.ioctl(device_fd, termios.TIOCSCTTY, 0),
        "pass_fds": [device_fd],
    }
    with open(keyboard_fd, "wb", buffering=0) as keyboard:
        yield keyboard, options
    os.close(device_fd)


def test_the_exit_code_and_output_are_the_commands(machine):
    result = run(machine, "--report", "--name=t", "--", "sh", "-c", "echo out; exit 3")
    assert (result.returncode, result.stdout) == (3, "out\n")
    assert result.stderr.startswith("tranche: t: never attached")
    assert records(machine) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGPIPE])
def test_death_by_a_signal_is_mirrored_after_the_report(machine, number):
    script = f"import os, signal\nif {number} != 9: signal.signal({number}, signal.SIG_DFL)\n"
    result = run(
        machine, "--report", sys.executable, "-c", f"{script}os.kill(os.getpid(), {number})"
    )
    assert result.returncode == -number
    assert "never attached" in result.stderr
    assert records(machine) == []


def test_signals_are_passed_on(machine):
    process = listen(machine)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        process.send_signal(number)
        assert heard(process) == number.name


def test_killing_the_parent_kills_the_command(machine):
    process = listen(machine)
    process.kill()
    assert process.stdout.read() == ""


def test_a_key_press_arrives_once(machine, terminal):
    keyboard, options = terminal
    process = listen(machine, **options)
    # Held back, so that a second copy could not merge with the first while that is pending.
    process.send_signal(signal.SIGSTOP)
    wait_until_stopped(process)
    keyboard.write(b"\x03")
    assert heard(process) == "SIGINT"
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGTERM)
    assert heard(process) == "SIGTERM"


def test_a_key_press_reaches_a_command_that_left_the_group(machine, terminal):
    keyboard, options = terminal
    process = listen(machine, "own-group", **options)
    keyboard.write(b"\x03")
    assert heard(process) == "SIGINT"


def test_a_hang_up_reaches_the_command_of_a_session_leader(machine, terminal):
    keyboard, options = terminal
    process = listen(machine, **options)
    keyboard.close()
    assert heard(process) == "SIGHUP"


def test_a_job_can_be_suspended_and_continued(machine):
    process = listen(machine, preexec_fn=os.setpgrp)
    process.send_signal(signal.SIGTSTP)
    wait_until_stopped(process)
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGUSR1)
    assert heard(process) == "SIGUSR1"


def test_the_command_inherits_the_callers_signal_state(machine):
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    command = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    reported = run(machine, "--report", "--", *command, preexec_fn=prepare)
    assert reported.returncode == 0
    assert reported.stdout == machine.run(*command, preexec_fn=prepare).stdout


def test_the_reader_sees_the_command_close_its_output(machine):
    process = machine.start(machine.tranche, "run", "--report", "sh", "-c", "exec >&-; read -r _")
    assert process.stdout.read() == ""
    assert process.poll() is None


def test_it_works_with_the_standard_streams_closed(machine):
    script = 'exec "$0" run --report -- sh -c "exit 3" <&- >&-'
    result = machine.run("sh", "-c", script, machine.tranche)
    assert result.returncode == 3
    assert "never attached" in result.stderr


def test_the_report_gives_time_and_peak_memory(machine):
    flags = ("--report", "--name=t", "--memory=4G")
    quiet = {"TRANCHE_LOG": "quiet"}
    result = run(machine, *flags, "--", *cuda_client(0, 2 * GIB, 3 * GIB), input="", env=quiet)
    assert result.returncode == 0, result.stderr
    line = re.fullmatch(
        r"tranche: t on GPU 0: GPU time 0\.000 s \(0\.0% of [\d.]+ s\), throttled 0\.000 s, "
        r"peak memory ([\d.]+) GiB of 4 GiB, allocations refused 1",
        result.stderr.splitlines()[-1],
    )
    assert line, result.stderr
    assert 2 <= float(line[1]) < 3


def test_a_joined_tenants_report_claims_no_share_of_this_runs_time(machine):
    hold(machine, "--name=t")
    result = run(machine, "--report", "--name=t", "--", *cuda_client(0), input="")
    assert "GPU time 0.000 s, throttled" in result.stderr


def test_the_report_gives_each_kinds_peak_however_brief(machine):
    result = run(machine, "--report", "--name=t", "--", sys.executable, "-c", BRIEF_USE)
    assert result.returncode == 0, result.stderr
    kinds, total = result.stderr.splitlines()
    context = re.fullmatch(
        r"tranche: t on GPU 0: peaks by kind: context and code ([\d.]+) MiB, allocations 3 GiB, "
        r"pools 1 GiB, graphs 0 B",
        kinds,
    )
    assert context, kinds
    peak_gib = float(re.search(r"peak memory ([\d.]+) GiB", total)[1])
    assert peak_gib == pytest.approx(3 + float(context[1]) / 1024, abs=0.01)


def test_a_kinds_peak_is_of_all_the_processes_together(machine):
    process = start_client(machine, ["--report", "--name=t"], 0, GIB)
    for size in (2 * GIB, MIB):
        assert run(machine, "--name=t", "--", *cuda_client(0, size), input="").returncode == 0
    assert "allocations 3 GiB," in process.communicate("")[1]


def test_a_record_with_no_peaks_by_kind_gets_no_line_of_zeros(machine):
    process = start_client(machine, ["--report", "--name=t"], 0, GIB)
    kind_peaks = 512 + 96  # of the first GPU, which an older library leaves at zero
    write_at(record_of(machine, "t"), kind_peaks, bytes(64))
    (line,) = process.communicate("")[1].splitlines()
    assert "peak memory 1." in line
