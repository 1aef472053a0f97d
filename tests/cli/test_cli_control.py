"""What `set`, `pause` and `resume` do alike."""

import os
import subprocess

import pytest
from cli_support import MIB, assert_refused, hold, queue, start_client, status

COMMANDS = [("set", "--compute=30"), ("pause",), ("pause", "--evict"), ("resume",)]
each_command = pytest.mark.parametrize("words", COMMANDS, ids=" ".join)


def tranche(machine, *words, **options):
    return machine.run(machine.tranche, *words, **options)


def into(machine, words, stdout, stderr):
    command = [machine.tranche, *words, "t"]
    options = {"env": machine.environment(), "text": True, "timeout": 60}
    return subprocess.run(command, stdout=stdout, stderr=stderr, check=False, **options)


@each_command
def test_a_run_in_the_queue_is_said_to_be_waiting(machine, words):
    hold(machine, "--guarantee=60")
    waiter = queue(machine, "--name=t", "--guarantee=60")
    assert_refused(tranche(machine, *words, "t"), f"pid {waiter.pid} ", "still waiting for room")
    assert_refused(tranche(machine, *words, "other"), "no tenant named 'other'")


@each_command
def test_a_name_cannot_reverse_the_line(machine, words):
    hold(machine, "--name=a\u202eb")
    assert r"a\xe2\x80\xaeb" in tranche(machine, *words, "a\u202eb").stdout


@each_command
def test_a_line_that_cannot_be_written_goes_to_stderr(machine, words):
    hold(machine, "--name=t")
    with open("/dev/full", "w") as full:
        result = into(machine, words, full, subprocess.PIPE)
    assert result.returncode == 0
    said = {"set": "none -> 30%", "pause": "ed tenant 't'", "resume": "already running"}[words[0]]
    assert said in result.stderr and "No space left" in result.stderr


def test_a_closed_pipe_cuts_nothing_short(machine):
    start_client(machine, ["--name=t"], 0, 2 * MIB)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        for words, state in zip(COMMANDS, ("running", "paused", "evicted", "running"), strict=True):
            assert into(machine, words, pipe, pipe).returncode == 0
            (tenant,) = status(machine)["tenants"]
            assert (tenant["state"], tenant["compute_limit_percent"]) == (state, 30)


def test_the_log_level_silences_progress(machine):
    start_client(machine, ["--name=t"], 0, 2 * MIB)
    result = tranche(machine, "pause", "t", "--evict", env={"TRANCHE_LOG": "quiet"})
    assert (result.returncode, result.stderr) == (0, "")
    assert "back to the GPU" in tranche(machine, "resume", "t").stderr


@pytest.mark.parametrize("words", [*((*each, "t") for each in COMMANDS), ("status",)], ids=" ".join)
def test_a_bad_log_level_is_named(machine, words):
    hold(machine, "--name=t")
    assert_refused(tranche(machine, *words, env={"TRANCHE_LOG": "loud"}), "TRANCHE_LOG: 'loud'")
