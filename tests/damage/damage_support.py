"""Ways to damage a file, and a round of the commands that watch the state directory."""

import os
import random
import struct

from exporter_support import Exporter
from tenant_support import GIB, OUT_OF_MEMORY, assert_one_line, eventually

OPERATING_SYSTEM, OWN_FAILURE = 304, 125
TEAM = ("--name=team", "--memory=3G")
RECORD_GPUS = 512  # where record.h puts the first GPU
WILD_WORDS = (0, 1, 1023, 1025, 2**31, 2**32 - 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1)


def wild(chance, size):
    words = (chance.choice(WILD_WORDS) for _ in range(size // 8))
    return b"".join(struct.pack("<Q", word) for word in words)


def overwrite(path, data, offset=0):
    """In place, so that whoever has the file open sees it."""
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def size_of(path):
    return max(path.stat().st_size, 256)


def replaced_by(make):
    def replace(path):
        path.unlink(missing_ok=True)
        try:
            make(path)
        except FileExistsError:  # a tenant has made it again
            replace(path)

    return replace


def link_to_bystander(path):
    bystander = path.with_name("bystander")
    bystander.write_text("precious")
    bystander.chmod(0o666)
    path.symlink_to(bystander.name)


def assert_bystander_is_whole(folder):
    assert all(path.read_text() == "precious" for path in folder.glob("**/bystander"))


CONTENTS = {
    "empty": lambda path: os.truncate(path, 0),
    "half": lambda path: os.truncate(path, size_of(path) // 2),
    "random": lambda path: overwrite(path, random.Random(1).randbytes(size_of(path))),
    "ones": lambda path: overwrite(path, b"\xff" * size_of(path)),
    # A magic number, a version and a size stay.
    "wild": lambda path: overwrite(path, wild(random.Random(2), min(size_of(path), 1 << 16)), 16),
}
KINDS = {
    "fifo": replaced_by(os.mkfifo),
    "directory": replaced_by(os.mkdir),
    "link": replaced_by(link_to_bystander),
}
DAMAGE = CONTENTS | KINDS


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def tranche(machine, *words):
    """It must end by itself, and may fail only with a line of its own."""
    result = machine.run(machine.tranche, *words, errors="replace")
    assert result.returncode in (0, 1, 2, OWN_FAILURE), (words, result)
    assert result.returncode != OWN_FAILURE or result.stderr.startswith("tranche: "), result
    return result


def watch(machine):
    """What each command that only looks has to say, on both streams."""
    commands = {
        "status": ["status"],
        "json": ["status", "--json"],
        "top": ["top", "--once", "--interval=100ms"],
        "record": ["record", "-o", "-", "-i", "100ms", "--duration=100ms"],
        "doctor": ["doctor", "--prove=none"],
    }
    said = {}
    for name, words in commands.items():
        result = tranche(machine, *words)
        assert result.returncode == 0 or name == "doctor", result
        said[name] = result.stdout + result.stderr
    exporter = Exporter(machine)
    page = exporter.ready_page().text
    exporter.stop()
    return said | {"exporter": page + "\n".join(exporter.said())}


def assert_held(puppet, quota=3 * GIB):
    """The quota stands, and work still gets done."""
    assert puppet.memory().total == quota
    assert puppet.ask_for(quota) == OUT_OF_MEMORY
    puppet.do("launch", 3, 1000)
    puppet.do("synchronize")


def assert_team_is_refused(machine, puppet, record):
    """The puppet and each command that would change the tenant fail, and name its record."""
    assert puppet.do("init") == OPERATING_SYSTEM
    assert_one_line(puppet.said(), record)
    for words in (["run", *TEAM, "--", "true"], ["set", "team", "--memory=9G"], ["pause", "team"]):
        result = tranche(machine, *words)
        assert result.returncode == OWN_FAILURE
        assert_one_line(result.stderr.splitlines(), record)


def troubles(puppet):
    """What it has said, other than that its quota was reached."""
    return [line for line in puppet.said() if not line.startswith("tranche: refused ")]


def await_line(puppet, part):
    """Keeps the puppet at work until it says that, and returns all that it has said."""
    said = []

    def has_said():
        puppet.do("launch", 1, 1000)
        puppet.do("synchronize")
        said.extend(troubles(puppet))
        return any(str(part) in line for line in said)

    assert eventually(has_said, 30), said
    return said
