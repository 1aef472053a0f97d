"""Plays subject.c under limits, and judges what it reports."""

import os
import re
import select
import time

from faults_support import HANG_S
from tenant_support import GIB, MIB, OUT_OF_MEMORY, run_prefix, tenants

QUOTA, CAP, SMS = GIB, 0.2, 32
LIMITS = ("--name", "subject", "--memory", QUOTA, "--compute", f"{CAP:.0%}")
GRACE_BYTES = 16 * MIB
# An idle tenant's savings, a turn, and the steps that are not yet paid for.
AHEAD_NS = 160e6
# The launches that show the meter to be blind.
UNTIMED_NS = 50e6
# What the subject provokes with no fault.
ROUTINE = re.compile("refused .* quota|failed to launch")
UNKNOWN = 999
OWN_FAILURE, NOT_RUNNABLE = 125, 126


def read_until_done(process):
    text, deadline = b"", time.monotonic() + HANG_S
    while not text.endswith(b"done\n"):
        left = max(deadline - time.monotonic(), 0)
        assert select.select([process.stdout], [], [], left)[0], f"it hangs after {text[-80:]}"
        if not (more := os.read(process.stdout.fileno(), 1 << 16)):
            break
        text += more
    return [line.split() for line in text.decode().splitlines()]


class Play:
    """By `tranche run FLAGS`, or with None by the library alone. No call of an outer run fails."""

    def __init__(self, trial, flags=LIMITS, env=None, outer=None, parent=()):
        machine = trial.machine
        self.trial, self.confined = trial, bool(flags) and "--sms" in flags
        env = trial.env | (env or {})
        if outer:
            parent = [*run_prefix(machine, *outer), "env", f"FAULT_TARGET={env['FAULT_TARGET']}"]
            env["FAULT_TARGET"] = None
        process = machine.start(
            *parent,
            *(run_prefix(machine, *flags) if flags else []),
            machine.build / "tests" / "faults" / "subject",
            env=env,
        )
        self.pid = process.pid
        self.lines = read_until_done(process)
        self.finished = self.lines[-1:] == [["done"]]
        self.accounts = tenants(machine) if self.finished else []
        process.stdin.close()
        self.code = process.wait(HANG_S)
        self.said = "".join(line for line in process.stderr if not ROUTINE.search(line))

    def all(self, word):
        return [line[1:] for line in self.lines if line[0] == word]

    def figures(self, word):
        return [int(figure) for line in self.all(word) for figure in line]

    def check(self):
        assert self.finished and self.code == 0, f"it ends with {self.code}: {self.said}"
        assert not self.all("changed_errno"), self.all("changed_errno")[0]
        assert self.figures("misuses") == [0], "a dead handle was used"
        assert self.figures("child") == [0], "the child fails"
        self.check_limits()
        self.check_failures()
        self.check_accounts()

    def check_limits(self):
        over = [line for line in self.all("held") if int(line[1]) > QUOTA + GRACE_BYTES]
        assert not over, f"the quota is lifted: {over} {self.said}"
        assert all(total <= QUOTA for total in self.figures("shown")), "the card is shown"
        gpu_ns, wall_ns = self.figures("ran")
        ahead_ns = AHEAD_NS + (UNTIMED_NS if "will not time" in self.said else 0)
        assert gpu_ns <= ahead_ns + CAP * wall_ns, f"the cap is lifted: {self.said}"
        if self.confined:
            assert all(sms <= SMS for sms in self.figures("sms")), f"SMs are lifted: {self.said}"
        if not self.trial.fault:
            assert gpu_ns > 2 * AHEAD_NS and max(self.figures("sms")) >= SMS
            pressed = {kind for kind, held in self.all("held") if int(held) > 0.6 * QUOTA}
            assert pressed == {"plain", "managed", "async", "virtual", "array", "code", "graph"}

    def check_failures(self):
        """The program's first error is the driver's own, or for lack of memory, or explained."""
        if not self.all("failed"):
            return
        function, result = self.all("failed")[0]
        calls = self.trial.failed_calls()
        assert calls, f"{function} gave {result} with no fault"
        is_the_drivers = int(result) in (OUT_OF_MEMORY, UNKNOWN) and not calls[0].errno
        lacks_memory = int(result) == OUT_OF_MEMORY and any("alloc" in c.function for c in calls)
        if not is_the_drivers and not lacks_memory:
            self.trial.assert_explained(f"{function} gave {result}\n{self.said}")

    def check_accounts(self):
        """No more is charged at the end than the driver, if it would not let go, still holds."""
        left = int(dict(self.all("held"))["end"])
        charged = sum(account["memory_used_bytes"] or 0 for account in self.accounts)
        lasts = self.trial.fault and self.trial.fault.lasts
        assert lasts or charged <= left + (GRACE_BYTES if left else 0), f"{charged} B stay charged"
