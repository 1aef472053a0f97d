"""Tenants on several simulated GPUs, whose collectives spin until every rank has arrived."""

import pytest
from tenant_support import SECOND_NS, Busy, Puppet, run_prefix

LAYERS = 5
TIMEOUT_NS = 20 * SECOND_NS


@pytest.fixture(autouse=True)
def three_gpus(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "3"


def job(machine, name, flags, ranks=2):
    """With no flags at all, it runs bare."""
    prefix = run_prefix(machine, f"--name={name}", *flags) if flags is not None else []
    puppets = [Puppet(machine, prefix).open(ordinal) for ordinal in range(ranks)]
    for puppet in puppets:
        puppet.do("join_ranks", machine.scratch / name, ranks)
    return puppets


def train(puppets, steps):
    """The seconds that each takes. The ranks' kernels differ in length."""
    for index, puppet in enumerate(puppets):
        iterations = puppet.iterations(400 + 100 * (index % 2))
        puppet.send("train", steps, LAYERS, iterations, TIMEOUT_NS)
    return [puppet.receive() / SECOND_NS for puppet in puppets]


def percent_of_bare(machine, puppets, ranks, steps):
    bare = job(machine, "bare", None, ranks)
    bare_s = train(bare, steps)[0]
    for puppet in bare:
        puppet.finish()
    train(puppets, 15)
    return [100 * bare_s / seconds for seconds in train(puppets, steps)]


@pytest.mark.parametrize(("ranks", "cap"), [(2, 50), (2, 20), (3, 33)])
def test_a_capped_job_gets_about_its_cap(machine, ranks, cap):
    puppets = job(machine, "job", [f"--compute={cap}"], ranks)
    assert 0.4 * cap < percent_of_bare(machine, puppets, ranks, cap)[0] < 1.5 * cap
    assert [puppet.said() for puppet in puppets] == [[]] * ranks


@pytest.mark.parametrize(
    ("flags", "least"), [([], 15), (["--compute=40"], 6)], ids=["uncapped", "capped"]
)
def test_two_jobs_share_two_gpus(machine, flags, least):
    puppets = job(machine, "first", flags) + job(machine, "second", flags)
    assert min(percent_of_bare(machine, puppets, 2, 50)) > least


def test_a_job_goes_on_when_only_one_of_its_gpus_is_contended(machine):
    puppets = job(machine, "job", ["--compute=60"])
    other = Puppet(machine, run_prefix(machine)).open(1)
    other.send("keep_busy", "main-stream", other.iterations(1000), 3000)
    assert train(puppets, 30)[0] < 3
    assert Busy(*other.receive()).percent > 35


def test_long_kernels_on_one_gpu_are_no_way_round_the_turns_of_another(machine):
    low = run_prefix(machine, "--name=low", "--priority=low", "--compute=90")
    puppets = [Puppet(machine, low).open(ordinal) for ordinal in range(2)]
    high = Puppet(machine, run_prefix(machine, "--priority=high")).open()
    for puppet in puppets:
        puppet.send("keep_busy", "main-stream", puppet.iterations(10000), 3000)
    assert high.busy_percent() > 75
