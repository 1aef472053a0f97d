"""Has a release write its samples. It runs only when named, and as root:

    make test PYTEST_FLAGS=tests/formats/write_samples.py

With OLDER_BUILD set, that build's program and library write them. A sample that exists is kept.
"""

import os
import re
from pathlib import Path

import pytest
from cli_support import changed, queue, record_of
from containers_support import succeeds
from formats_support import HERE, dump, urgent_holder
from tenant_support import GIB, MIB, OUT_OF_MEMORY, eventually, only_tenant, under


class Folder:
    def __init__(self, machine):
        self.machine = machine
        self.path = HERE / self.output("--version").split()[1]
        self.path.mkdir(exist_ok=True)

    def output(self, *words):
        return self.machine.run(self.machine.tranche, *words).stdout

    def needs(self, command):
        if f"\n  {command} " not in self.output("--help"):
            pytest.skip(f"this release has no `{command}`")

    def keep(self, name, text):
        if not (self.path / name).exists():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_text(text)

    def keep_binary(self, name, path, content=None):
        self.keep(name, dump(re.sub(r"^\d+\.", "UID.", path.name), content or path.read_bytes()))


@pytest.fixture
def folder(machine):
    if older := os.environ.get("OLDER_BUILD"):
        machine.tranche = Path(older) / "bin" / "tranche"
    return Folder(machine)


def test_record_ticket_and_status(machine, folder):
    limits = ["--memory=4G", "--compute=50", "--guarantee=10", "--priority=high", "--sms=32"]
    puppet = under(machine, "--name=train", *limits).open()
    puppet.take(GIB)
    puppet.take(40 * MIB, "async")
    assert puppet.ask_for(4 * GIB) == OUT_OF_MEMORY
    puppet.do("launch", 1, 500_000)
    puppet.do("synchronize")
    assert puppet.do("launch_badly") != 0
    assert eventually(lambda: only_tenant(machine)["gpu_seconds"] > 0)
    changed(machine, "train", "--memory=3G", "--compute=20")
    queue(machine, "--name=eval", "--memory=78G", "--guarantee=25", "--sms=16")
    folder.keep("status.json", folder.output("status", "--json"))
    folder.keep_binary("tenant.hex", record_of(machine, "train"))
    folder.keep_binary("ticket.hex", next(machine.state.glob("*.ticket")))


def test_board(machine, folder):
    puppets = [under(machine, f"--priority={word}").open() for word in ("high", "low")]
    for puppet in puppets:
        puppet.send("keep_busy", "main-stream", 500_000, 60_000)
    assert eventually(lambda: list(machine.state.glob("*.board")), 60)
    (path,) = machine.state.glob("*.board")
    readings = []
    assert eventually(lambda: readings.append(path.read_bytes()) or urgent_holder(readings[-1]), 60)
    folder.keep_binary("board.hex", path, readings[-1])


def test_doctor(folder):
    text = folder.output("doctor", "--json")
    places = {folder.machine.state: "/run/tranche", folder.machine.build: "/usr/local"}
    for place, usual in (places | {folder.machine.tranche.parent.parent: "/usr/local"}).items():
        text = text.replace(str(place), usual)
    folder.keep("doctor.json", text)


def test_ceiling(machine, folder, request):
    folder.needs("limits")
    request.getfixturevalue("host").limits("max-memory = 4G\nmax-compute = 50\n")
    puppet = under(machine).open()
    puppet.take(2 * GIB)
    assert puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
    folder.keep_binary("ceiling.hex", next(machine.state.glob("*.ceiling")))


def test_cdi_spec_and_share(machine, folder):
    folder.needs("cdi")
    limits = ["--memory=3G", "--compute=50", "--guarantee=10", "--priority=low", "--sms=32"]
    succeeds(machine, "half", *limits, "--gpu=0")
    stage = machine.scratch / "stage"
    spec = (machine.scratch / "cdi" / "tranche.json").read_text()
    spec = spec.replace(str(stage), "/var/lib/tranche/cdi")
    folder.keep("cdi.json", spec.replace(str(machine.state), "/run/tranche"))
    folder.keep("share.conf", (stage / "shares" / "half.conf").read_text())


def test_deed(folder, node):
    folder.needs("device-plugin")
    [ids] = node.start("--cap")
    node.endpoint.allocate(ids[4:12])
    node.kubelet.pods = {"train": [ids[4:12]]}
    (path,) = (node.stage / "deeds").iterdir()
    assert eventually(lambda: "lab/train" in path.read_text(), 60)
    folder.keep(f"deeds/{path.name}", path.read_text())
