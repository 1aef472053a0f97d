"""The real nvidia-smi inside a tenant, beside a neighbour that allocates."""

import json
import re
import shutil

import pytest

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="nvidia-smi is not installed"),
    pytest.mark.no_sanitizer("nvidia-smi is not instrumented"),
]

MIB, GIB = 2**20, 2**30
QUOTA_MIB = 4096


class Scene:
    """A tenant with one process that holds memory, and a neighbour that holds more."""

    def __init__(self, machine):
        self.machine = machine
        self.inside = (machine.tranche, "run", "--name", "team", "--memory", f"{QUOTA_MIB}M", "--")
        self.member = self.hold(GIB, *self.inside)
        self.hold(3 * GIB)
        (tenant,) = json.loads(self.output(machine.tranche, "status", "--json"))["tenants"]
        self.uuid = tenant["gpu_uuid"]
        self.used_mib = tenant["memory_used_bytes"] / MIB
        assert self.used_mib >= GIB / MIB

    def hold(self, size, *prefix):
        puppet = self.machine.start(*prefix, self.machine.build / "tests" / "tenant" / "puppet")
        puppet.stdin.write(f"open 0\nallocate plain {size}\n")
        puppet.stdin.flush()
        puppet.stdout.readline()
        assert puppet.stdout.readline().startswith("0 "), "the allocation failed"
        return puppet

    def output(self, *command):
        done = self.machine.run(*command)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    def smi(self, *arguments, inside=True):
        prefix = self.inside if inside else ()
        return self.output(*prefix, "nvidia-smi", "-i", self.uuid, *arguments)

    def rows(self, query, **options):
        text = self.smi(query, "--format=csv,noheader,nounits", **options)
        return [[int(field) for field in line.split(",")] for line in text.splitlines()]

    def assert_figures(self, total, reserved, used, free):
        """nvidia-smi rounds to whole MiB."""
        assert (total, reserved) == (QUOTA_MIB, 0)
        assert (used, free) == pytest.approx((self.used_mib, QUOTA_MIB - self.used_mib), abs=1)


@pytest.fixture
def scene(machine):
    return Scene(machine)


def test_the_table_shows_the_quota_and_the_tenants_use(scene):
    ((used, total),) = re.findall(r"(\d+)MiB / +(\d+)MiB", scene.smi())
    assert int(total) == QUOTA_MIB
    assert int(used) == pytest.approx(scene.used_mib, abs=1)


def test_the_memory_report_shows_them(scene):
    section = scene.smi("-q", "-d", "MEMORY").split("FB Memory Usage")[1].split("BAR1")[0]
    shown = {name: int(mib) for name, mib in re.findall(r"(\w+) +: (\d+) MiB", section)}
    scene.assert_figures(shown["Total"], shown["Reserved"], shown["Used"], shown["Free"])


def test_a_query_shows_them_whatever_the_neighbour_takes(scene):
    query = "--query-gpu=memory.total,memory.reserved,memory.used,memory.free"
    (before,) = scene.rows(query)
    scene.assert_figures(*before)
    scene.hold(2 * GIB)
    assert scene.rows(query) == [before]
    assert scene.rows(query, inside=False)[0][2] > scene.used_mib + 5 * GIB / MIB


def test_its_list_of_processes_is_the_cards_and_not_the_tenants(scene):
    """A documented limit: nvidia-smi takes this list from a private table of NVML."""
    query = "--query-compute-apps=pid,used_memory"
    assert sorted(scene.rows(query)) == sorted(scene.rows(query, inside=False))
