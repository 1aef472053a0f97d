"""Evictions and resumes that fail or are cut short."""

import itertools
import random
import signal
import time

import pytest
from evict_support import (
    CHECKPOINTED,
    EVICTED,
    EVICTING,
    FAILED,
    FREE,
    LOCKED,
    PAUSED,
    RESTORING,
    RUN_STATE_OFFSET,
    RUNNING,
    Job,
    Outsider,
    assert_fails,
    evict,
    resume,
    run_state,
    succeeds,
    tranche,
    write_record,
)
from memory_support import HANG_S, Latch, image
from tenant_support import MIB, eventually

EVICT, RESUME = ("pause", "main", "--evict"), ("resume", "main")


class Pair:
    """A tenant of two processes. They have virtual memory and no context, and so move quickly."""

    def __init__(self, machine, size=8 * MIB, envs=(None, None)):
        self.machine, self.outsider = machine, Outsider(machine)
        self.jobs = [Job(machine, env=env) for env in envs]
        for job in self.jobs:
            job.create_physical(size)
        self.size = size

    def look(self):
        """The run state must never say more than is so."""
        states, state = self.outsider.states(*self.jobs), run_state(self.machine)
        assert state >= EVICTING or states == [FREE, FREE]
        assert state != EVICTED or states == [CHECKPOINTED, CHECKPOINTED]
        return state

    def assert_running(self):
        assert self.look() == RUNNING
        assert [job.held() for job in self.jobs] == [self.size] * 2

    def start_until(self, words, text):
        command = self.machine.start(self.machine.tranche, *words)
        while text not in (line := command.stderr.readline()):
            assert line, f"it never said {text}"
        return command

    def start_stuck(self):
        """An eviction that waits in the middle of moving the first process, which is stopped."""
        command = self.start_until(EVICT, "(1 of 2)")
        assert eventually(lambda: self.jobs[0].held() < self.size, HANG_S)
        self.jobs[0].process.send_signal(signal.SIGSTOP)
        return command


@pytest.mark.parametrize("words", [EVICT, RESUME], ids=["evict", "resume"])
def test_each_driver_call_of_the_command_may_fail(small, words):
    pair, ends, said = Pair(small), set(), ""
    for nth in itertools.count(1):
        if words == RESUME:
            evict(small)
        result = tranche(small, *words, env={"TRANCHE_SIM_FAIL": nth})
        state = pair.look()
        if result.returncode:
            assert_fails(result, "CUDA_ERROR_UNKNOWN")
            ends.add(state)
            said += result.stderr
        elif nth > 1:
            break
        resume(small)
        pair.assert_running()
    assert said.count("failed to move" if words == EVICT else "failed to unlock") == 2
    assert state == (EVICTED if words == EVICT else RUNNING)
    assert ends == ({RUNNING} if words == EVICT else {EVICTED, RESTORING})


def test_a_failed_eviction_leaves_a_paused_tenant_paused(small):
    pair = Pair(small)
    succeeds(small, "pause", "main")
    result = tranche(small, *EVICT, env={"TRANCHE_SIM_FAIL": "cuCheckpointProcessCheckpoint:2"})
    assert_fails(result, f"failed to move its process {pair.jobs[1].pid}", "It is paused")
    assert pair.look() == PAUSED


def test_memory_that_only_the_driver_knows_to_be_managed_rolls_back(small):
    jobs = [Job(small).load(), Job(small).load()]
    jobs[1].make("cuModuleLoadData", image(".visible .global .attribute(.managed) .u32 shared;"))
    assert_fails(tranche(small, *EVICT), "CUDA_ERROR_NOT_SUPPORTED", "running again")
    for job in jobs:
        job.assert_whole()


def test_work_that_does_not_finish_rolls_back(small):
    job = Job(small).load()
    latch = Latch(job)
    latch.block()
    assert_fails(tranche(small, *EVICT), f"process {job.pid} did not finish", "running again")
    latch.open()
    job.assert_whole()


@pytest.mark.parametrize("step", ["Checkpoint", "Restore"])
def test_a_process_that_the_driver_breaks_is_named_and_the_rest_go_on(small, step):
    pair = Pair(small, envs=(None, {"TRANCHE_SIM_FAIL": f"cuCheckpointProcess{step}:1"}))
    sound, broken = pair.jobs
    if step == "Restore":
        evict(small)
    for words in (RESUME if step == "Restore" else EVICT, RESUME):
        assert_fails(tranche(small, *words), f"process {broken.pid}; end that", "stays paused")
    assert pair.outsider.states(broken) == [FAILED]
    broken.kill()
    resume(small)
    assert (pair.outsider.states(sound), sound.held()) == ([FREE], pair.size)


def test_both_commands_take_up_from_every_state_that_a_kill_can_leave(small):
    pair = Pair(small)
    states = itertools.product((FREE, LOCKED, CHECKPOINTED), repeat=2)
    for index, (each, words) in enumerate(itertools.product(states, (EVICT, RESUME))):
        write_record(small, "main", RUN_STATE_OFFSET, (EVICTING, RESTORING)[index // 2 % 2])
        for job, state in zip(pair.jobs, each, strict=True):
            pair.outsider.put(job, state)
        succeeds(small, *words)
        if words == EVICT:
            assert pair.look() == EVICTED
            resume(small)
        pair.assert_running()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_signal_at_any_moment_leaves_the_job_whole(small, number):
    pair, chance = Pair(small, 16 * MIB), random.Random(number)
    for words in [EVICT, RESUME] * 8:
        succeeds(small, "pause", "main")
        if words == RESUME:
            evict(small)
        command = small.start(small.tranche, *words)
        time.sleep(chance.uniform(0, 0.04 if words == EVICT else 0.02))
        command.send_signal(number)
        assert command.wait() in (0, -number), command.stderr.read()
        state = pair.look()
        assert state != EVICTING or number == signal.SIGKILL
        if chance.random() < 0.5:
            evict(small)
            assert pair.look() == EVICTED
        resume(small)
        pair.assert_running()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupted_eviction_rolls_back(small, number):
    pair = Pair(small, 640 * MIB)
    command = pair.start_stuck()
    command.send_signal(number)
    assert "interrupt again" in command.stderr.readline()
    pair.jobs[0].process.send_signal(signal.SIGCONT)
    assert command.wait() == -number
    assert "interrupted. It is running again" in command.stderr.read()
    pair.assert_running()


def test_a_second_signal_ends_the_command_at_once(small):
    pair = Pair(small, 640 * MIB)
    command = pair.start_stuck()
    command.send_signal(signal.SIGTERM)
    assert "interrupt again" in command.stderr.readline()
    command.send_signal(signal.SIGTERM)
    assert command.wait(30) == -signal.SIGTERM
    pair.jobs[0].process.send_signal(signal.SIGCONT)
    assert succeeds(small, "pause", "main") == "tenant 'main' is already partly evicted"
    resume(small)
    pair.assert_running()


@pytest.mark.parametrize(("words", "victim"), [(EVICT, 0), (EVICT, 1), (RESUME, 0)])
def test_a_process_that_dies_meanwhile_is_no_error(small, words, victim):
    pair = Pair(small, 200 * MIB)
    if words == RESUME:
        evict(small)
    command = pair.start_until(words, "(1 of 2)")
    pair.jobs.pop(victim).kill()
    assert command.wait() == 0, command.stderr.read()
    assert pair.outsider.states(*pair.jobs) == [CHECKPOINTED if words == EVICT else FREE]
