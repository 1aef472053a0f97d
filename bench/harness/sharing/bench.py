"""Runs the planned cases. Each load runs bare once, and all its cases compare with that."""

import contextlib
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from ..activity import ActivityCounter, busy_percent
from ..gauge import Gauge
from ..job import LoadError, LoadSkippedError, Message, failure
from ..limiters import DRIVER, SETTLE_S, TRANCHE, Peer
from ..loads import LOADS
from ..nvml import Nvml
from ..rig import WARM_UP_TIMEOUT_S, Rig, Trial
from ..shares import Durations
from .cases import CASES, REQUEST_STRETCH, Case
from .eviction import COMPARED_STEPS, evicting
from .stage import Bare, Player, Stage, Tenant
from .together import ready_trials

# TRANCHE, DRIVER or a peer.
Limiter = str | Peer
Plan = Sequence[tuple[Case, Limiter]]


def plan_sharing(names: Collection[str], peers: Sequence[Peer], with_driver: bool = True) -> Plan:
    plan: list[tuple[Case, Limiter]] = []
    for case in CASES.values():
        if case.name in names:
            plan.append((case, TRANCHE))
            if with_driver and case.with_driver:
                plan.append((case, DRIVER))
            if not case.needs_commands:
                plan += [(case, peer) for peer in peers if peer.cases & {"sharing", case.name}]
    return plan


def _uses_framework(case: Case) -> bool:
    return any(LOADS[tenant.load].is_framework for tenant in case.tenants)


class SharingBench:
    def __init__(
        self,
        rig: Rig,
        nvml: Nvml | None,
        counter: ActivityCounter | None,
        durations: Durations,
        scratch: Path,
    ) -> None:
        self._rig = rig
        self._nvml = nvml
        self._counter = counter
        self._durations = durations
        self._scratch = scratch
        self._bare: dict[str, Bare | LoadSkippedError] = {}

    def measure(self, plan: Plan) -> Iterator[Message]:
        """Yields a row for each bare run and each case. A failure is a row like any other."""
        for frameworks in (False, True):
            part = [entry for entry in plan if _uses_framework(entry[0]) == frameworks]
            yield from self._measure_bare_loads([t.load for case, _ in part for t in case.tenants])
            for case, limiter in part:
                name = limiter.name if isinstance(limiter, Peer) else limiter
                row: Message = {"section": case.section, "case": case.name, "limiter": name}
                try:
                    row |= self._measure_case(case, limiter)
                except (LoadError, ValueError, subprocess.SubprocessError) as error:
                    row |= failure(error)
                yield row

    def _measure_bare_loads(self, names: Sequence[str]) -> Iterator[Message]:
        """They start side by side, and all have warmed up before the first is measured."""
        with contextlib.ExitStack() as processes:
            trials = []
            for name in dict.fromkeys(names):
                trial = self._rig.start(LOADS[name])
                trials.append(processes.enter_context(contextlib.closing(trial)))
            for trial in trials:
                with contextlib.suppress(LoadError):
                    trial.await_ready()
            for trial in trials:
                row: Message = {"section": "sharing-bare", "load": trial.load.name}
                try:
                    row |= self._measure_bare(trial)
                except (LoadError, ValueError) as error:
                    trial.close()
                    row |= failure(error)
                    cause = row.get("skipped", "the bare run failed")
                    self._bare[trial.load.name] = LoadSkippedError(cause)
                yield row

    def _measure_bare(self, trial: Trial) -> Message:
        version = trial.await_ready().get("version")
        seconds, digest = self._durations.bare_s, None
        if trial.load.is_framework:
            trial.begin(f"steps {COMPARED_STEPS}")
            digest = trial.report(WARM_UP_TIMEOUT_S)["digest"]
            seconds *= 2
        elif trial.load.name == "request":
            seconds = REQUEST_STRETCH * self._durations.measured_s
        run = trial.run(seconds, self._counter)
        busy, source = busy_percent(run.activity, trial.load.may_use_copy_engine)
        bare = Bare(run.bare_rate(), busy, run.report.get("latencies", ()), digest)
        self._bare[trial.load.name] = bare
        return asdict(bare) | {"busy_source": source, "version": version}

    def _bare_of(self, tenant: Tenant) -> Bare:
        bare = self._bare[tenant.load]
        if isinstance(bare, LoadSkippedError):
            raise bare
        return bare

    def _program(self, shared: Path) -> list[str]:
        return ["env", f"TRANCHE_STATE_DIR={shared}/state", str(self._rig.build / "bin/tranche")]

    def _prefix(self, tenant: Tenant, limiter: Limiter, shared: Path) -> list[str]:
        if not tenant.managed or limiter == DRIVER:
            return []
        if isinstance(limiter, Peer):
            return limiter.prefix(
                tenant.cap or 100,
                LOADS[tenant.load].memory_gib,
                self._scratch,
                share=tenant.guarantee,
                priority=tenant.priority or "normal",
                shared=shared,
            )
        return [*self._program(shared), "run", *tenant.flags(), "--"]

    def _measure_case(self, case: Case, limiter: Limiter) -> Message:
        bares = [self._bare_of(tenant) for tenant in case.tenants]
        shared = Path(tempfile.mkdtemp(dir=self._scratch))
        members = [(t.load, self._prefix(t, limiter, shared)) for t in case.tenants]
        # A framework's first step refills its allocator's cache, and its steps are longer.
        settle_s: float = SETTLE_S * (2 if _uses_framework(case) else 1)
        if isinstance(limiter, Peer):
            settle_s = limiter.settle_s
        gauge = Gauge(self._nvml) if self._nvml and case.script is evicting else None
        if gauge:
            gauge.begin()
        # Some peers find their own process by watching which one appears on the GPU.
        with ready_trials(self._rig, members, one_by_one=isinstance(limiter, Peer)) as trials:
            players = list(map(Player, case.tenants, trials, bares))
            measured_s = case.stretch * self._durations.measured_s
            stage = Stage(
                players, settle_s, measured_s, self._program(shared), self._rig.env, gauge
            )
            stage.gpu_uuid = self._rig.card["uuid"]
            figures = case.script(stage)
        return {
            "figures": [asdict(figure) for figure in figures],
            "met": all(figure.met is not False for figure in figures),
            "settle_s": settle_s,
            "log": stage.log,
        }
