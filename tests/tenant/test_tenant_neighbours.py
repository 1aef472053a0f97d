"""Bills and caps beside processes that take no turns."""

import pytest
from harness.rig import Rig
from harness.sharing.together import shares_together
from tenant_support import Busy, Puppet, eventually, only_tenant, run_prefix, under

pytestmark = pytest.mark.scenario

# Were the neighbour's slices billed, a cap of 30 would give 15 to 17.
LEAST, MOST = 23, 38


def keep_working(puppet, step="main-stream", microseconds=1000, milliseconds=6000):
    puppet.send("keep_busy", step, puppet.iterations(microseconds), milliseconds)


STREAMS = pytest.param(
    "streams", marks=pytest.mark.no_sanitizer(reason="a sanitizer lowers and scatters this share")
)


@pytest.mark.parametrize("load", ["kernels-200us", "graph", STREAMS, "kernels-100ms"])
def test_a_cap_is_reached_beside_a_busy_unmanaged_process(machine, load):
    members = [(load, run_prefix(machine, "--compute=30")), ("kernels-200us", [])]
    rig = Rig(machine.build, machine.environment())
    assert LEAST < shares_together(rig, members, seconds=3, bare_s=0.6)[0] < MOST


def test_a_light_tenant_takes_no_turns_and_adds_nothing_to_a_bill(machine):
    members = [
        ("kernels-200us", run_prefix(machine, "--compute=50")),
        ("light-50us", run_prefix(machine)),
    ]
    rig = Rig(machine.build, machine.environment())
    capped, light = shares_together(rig, members, seconds=2.5, bare_s=0.6)
    assert 41 < capped < 58
    assert light > 60


def test_the_bill_is_the_work_done_and_the_rest_shows_as_displaced(machine):
    puppet = under(machine).open()
    keep_working(Puppet(machine).open())
    keep_working(puppet, milliseconds=1500)
    done_s = Busy(*puppet.receive()).kernels / 1000
    tenant = only_tenant(machine)
    assert tenant["gpu_seconds"] == pytest.approx(done_s, rel=0.25)
    assert tenant["displaced_seconds"] == pytest.approx(1.5 - done_s, rel=0.4)


def test_an_idle_neighbour_takes_nothing_off_the_bill(machine):
    Puppet(machine).open().work(1, 10)
    puppet = under(machine).open()
    done_s = puppet.work(1000, 1000)
    tenant = only_tenant(machine)
    assert tenant["gpu_seconds"] == pytest.approx(1, rel=0.05)
    assert tenant["displaced_seconds"] < 0.03 * done_s


def test_status_says_when_an_unmanaged_process_takes_what_was_guaranteed(machine):
    puppet, neighbour = under(machine, "--guarantee=90").open(), Puppet(machine).open()
    puppet.work(600, 1000)
    assert only_tenant(machine)["short_of_guarantee"] is False
    keep_working(puppet)
    keep_working(neighbour)
    assert eventually(lambda: only_tenant(machine)["short_of_guarantee"])
    assert "is short of time" in machine.run(machine.tranche, "status").stdout
