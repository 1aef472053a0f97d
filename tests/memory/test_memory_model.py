"""Random calls from several threads and processes of one tenant, held against the simulator's own
accounts. model/main.c makes the calls.

A seed fixes what each thread draws, and not how threads interleave. MODEL_SEEDS=FIRST:END runs
other seeds than the usual ones.
"""

import json
import os
import random
import signal
import time
from collections import Counter
from dataclasses import dataclass

import pytest
from memory_support import OVERSHOOT_BYTES, TRUSTED_BYTES
from tenant_support import GIB, MIB, Puppet, eventually, run_prefix, tenants

SEEDS = range(*map(int, os.environ.get("MODEL_SEEDS", "1:3").split(":")))
ROUNDS, STEPS = 8, 120

# Groups of steps; see model/main.c. The first are those whose calls state their sizes.
STATED, EVERYTHING = "apvb", "apvrgclhxb"
# A heap is known to be taken by its size, which another thread's growth can hide or mimic.
NO_HEAPS = EVERYTHING.replace("h", "")

# The card's figure counts up to this for each context, and a process's does not. Without NVML's
# process list, only the card's is to be had.
DRIVER_BYTES = 9240576

# Without that list, what calls side by side take is an estimate. This is how far it usually drifts.
DRIFT_BYTES = 48 * MIB

# Now and then a pool takes one chunk that was not foreseen, and gives it back within the call. Two
# such calls can coincide.
CHUNK_BYTES = 32 * MIB

FAILING = """cuMemAlloc cuMemAllocPitch cuMemAllocManaged cuMemAllocAsync cuMemAllocFromPoolAsync
    cuMemFree cuMemFreeAsync cuMemPoolCreate cuMemPoolDestroy cuMemPoolTrimTo cuMemCreate cuMemMap
    cuMemUnmap cuMemRelease cuMemRetainAllocationHandle cuMemExportToShareableHandle
    cuMemImportFromShareableHandle cuArray3DCreate cuArrayDestroy cuMipmappedArrayCreate
    cuMipmappedArrayDestroy cuGraphInstantiateWithFlags cuGraphLaunch cuGraphExecDestroy
    cuModuleLoadData cuModuleUnload cuLibraryLoadData cuLibraryUnload cuLaunchKernel cuCtxSetLimit
    cuStreamCreate cuStreamDestroy cuCtxCreate cuCtxDestroy cuDevicePrimaryCtxRetain
    cuDevicePrimaryCtxReset cuCtxSynchronize cuMemGetInfo cuMemPoolGetAttribute"""


@dataclass(frozen=True)
class Case:
    groups: str = EVERYTHING
    processes: int = 3
    threads: int = 3
    cards: int = 1
    card: str = "p4"
    quota: int = GIB
    nvml: str = "own"
    loading: str = "LAZY"
    faults: bool = False  # injected failures, and kills
    in_turns: bool = False  # one process at a time

    @property
    def blind(self):
        return self.nvml in ("empty", "unsupported")

    @property
    def drift(self):
        """For the whole tenant. It can hide as much beyond the quota."""
        together = self.threads > 1 and not self.in_turns and self.groups != STATED
        return self.processes * DRIFT_BYTES if self.blind and together else 0

    def bounds(self, contexts):
        """How far below and above the truth the tenant's account may be."""
        if (self.threads, self.processes) == (1, 1):
            doubt = 0
        elif self.blind:
            doubt = self.drift or self.processes * 16 * MIB
        else:
            doubt = 0 if self.in_turns or self.groups == STATED else self.processes * TRUSTED_BYTES
        return -doubt, doubt + (contexts * DRIVER_BYTES if self.blind else 0)


CASES = {
    "alone": Case(processes=1, threads=1),
    "alone-no-bad-calls": Case(
        groups="apvrgclhx", processes=1, threads=1, card="h100", quota=3 * GIB
    ),
    "alone-eager": Case(processes=1, threads=1, loading="EAGER"),
    "alone-two-cards": Case(processes=1, threads=1, cards=2),
    "alone-no-nvml": Case(processes=1, threads=1, nvml="empty"),
    "turns-faults": Case(threads=1, in_turns=True, faults=True),
    "turns-no-nvml": Case(threads=1, in_turns=True, nvml="unsupported"),
    "stated": Case(groups=STATED, faults=True),
    "stated-two-cards": Case(groups=STATED, cards=2, nvml="foreign", faults=True),
    "stated-no-nvml": Case(groups=STATED, nvml="empty", faults=True),
    "threads": Case(groups="apvrgclx", processes=1, threads=4),
    "threads-no-nvml": Case(NO_HEAPS, processes=1, threads=4, nvml="empty"),
    "crowd": Case(NO_HEAPS, card="h100", quota=4 * GIB, faults=True),
    "crowd-foreign": Case(NO_HEAPS, nvml="foreign", faults=True),
    "crowd-two-cards": Case(NO_HEAPS, cards=2, loading="EAGER", faults=True),
    "crowd-no-nvml": Case(NO_HEAPS, nvml="empty", faults=True),
}


class Model(Puppet):
    def __init__(self, machine, case, chance):
        env = {"CUDA_MODULE_LOADING": case.loading}
        if case.faults:
            env["TRANCHE_SIM_FAIL"] = f"{chance.choice(FAILING.split())}:{chance.randint(2, 6)}"
        program = machine.build / "tests" / "memory" / "model"
        prefix = run_prefix(machine, "--name", "model", "--memory", case.quota)
        # The puppet's path becomes an argument, which the model ignores.
        super().__init__(machine, [*prefix, program, chance.getrandbits(32)], env=env)
        print(f"process {self.process.pid}: {env}")
        self.do("open")

    def receive(self):
        return json.loads(self.receive_line())


class Trial:
    def __init__(self, machine, case, seed):
        self.machine, self.case, self.chance = machine, case, random.Random(seed)
        self.models = [self.start() for _ in range(case.processes)]

    def start(self):
        return Model(self.machine, self.case, self.chance)

    def kill(self, model):
        model.process.kill()
        # An unreaped process stays a zombie until the test is over.
        flags = os.WEXITED | self.chance.choice([0, os.WNOWAIT])
        os.waitid(os.P_PID, model.process.pid, flags)
        self.models.remove(model)

    def run_round(self, victim):
        command = ("run", self.case.threads, STEPS, self.case.groups)
        for model in self.models:
            model.do("open")
        batches = [[m] for m in self.models] if self.case.in_turns else [list(self.models)]
        for batch in batches:
            for model in batch:
                model.send(*command)
            # It is stopped in mid-call, and killed once the others are quiet. The kernel lets go of
            # its account and of its memory a moment apart, and the peak must not count that moment.
            if victim in batch:
                time.sleep(self.chance.uniform(0, 0.01))
                victim.process.send_signal(signal.SIGSTOP)
            for model in batch:
                if model is not victim:
                    model.receive()
            if victim in batch:
                self.kill(victim)

    def look(self):
        """For each card: its row in `status`, and what each process reports."""
        # Being asked, a process may correct its account, and so change what the others are shown.
        for _ in range(2):
            looks = [model.do("look") for model in self.models]
        rows = {row["gpu_index"]: row for row in tenants(self.machine)}
        return [(rows[card], [look[card] for look in looks]) for card in range(self.case.cards)]

    def faults_found(self):
        found = []
        for row, looks in self.look():
            truth = Counter()
            for look in looks:
                truth.update(look)
            used = row["memory_used_bytes"]
            low, high = self.case.bounds(truth["contexts"])
            error = used - truth["held"] - truth["on_top"]
            over = looks[0]["peak"] - self.case.quota
            shown = {(look["free"], look["total"]) for look in looks if look["contexts"]}
            lasting = OVERSHOOT_BYTES + self.case.drift
            most_over = lasting + min(self.case.threads, 2) * CHUNK_BYTES
            checks = {
                f"the account is off by {error / MIB} MiB": low <= error <= high,
                f"the card was {over / MIB} MiB over the quota": over <= most_over,
                "it stays over the quota": truth["held"] <= self.case.quota + lasting,
                "graphs differ": row["memory_graph_bytes"] == truth["graphs"],
                "pools' use differs": row["memory_pool_in_use_bytes"] == truth["pooled"],
                "CUDA differs": shown <= {(max(self.case.quota - used, 0), self.case.quota)},
            }
            if not all(checks.values()):
                found.append(([fault for fault, ok in checks.items() if not ok], looks, row))
        return found

    def check(self, when):
        """The dead are refunded within a second."""
        assert eventually(lambda: not self.faults_found(), 1), f"{when}: {self.faults_found()}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_the_accounts_match_the_simulators(machine, name, seed):
    case = CASES[name]
    print(f"repeat with MODEL_SEEDS={seed}:{seed + 1}; {case}")
    machine.env |= {
        "TRANCHE_SIM_CARD": case.card,
        "TRANCHE_SIM_GPUS": case.cards,
        "TRANCHE_SIM_NVML_PIDS": case.nvml,
    }
    trial = Trial(machine, case, f"{name} {seed}")
    for number in range(ROUNDS):
        kills = case.faults and number % 3 == 1
        trial.run_round(trial.chance.choice(trial.models) if kills else None)
        trial.check(f"seed {seed}, round {number}")
        if kills:
            trial.models.append(trial.start())

    done = Counter()
    for model in trial.models:
        for counts in model.do("tally"):
            done.update(counts)
    misuses = done.pop("misuses")
    assert "b" in case.groups or misuses == 0
    # A run that is seldom refused, or can do little, proves little.
    assert done["refusals"] >= 10, done
    assert sum(count > 0 for count in done.values()) >= 0.8 * len(done), done

    # One that has no context needs room for one, so those that have go first.
    for model in trial.models * 2:
        model.do("clear")
    for row, looks in trial.look():
        held = sum(look["held"] for look in looks)
        assert held == 0 or case.quota - held < 128 * MIB, f"seed {seed}: a context would fit"
        assert row["memory_used_bytes"] == held, f"seed {seed}: {row}"
    for model in trial.models:
        model.finish()
