"""The file that HAMi's monitor reads. The offsets are those of the monitor's own structure."""

import os
import struct
import time
from collections import namedtuple

import pytest
from hami_support import CACHE, COMPUTE, MEMORY, card_uuids, drop_in
from tenant_support import GIB, OUT_OF_MEMORY, Puppet, assert_one_line, eventually

FILE_BYTES, UUIDS, QUOTAS, CAPS, PROCESSES, TAIL = 2008952, 64, 1600, 1728, 1856, 2008896
PROCESS_BYTES, MEMORIES, ACTIVITIES, COUNTS = 1960, 8, 1160, 1928

Card = namedtuple("Card", "quota cap context buffers total percent")
Tail = namedtuple("Tail", "processes caps_are_on launched priority launched_at_s")


def read(path):
    """The cards by UUID and the tail, or None where the monitor would pass the file over."""
    data = path.read_bytes() if path.exists() else b""
    if len(data) < FILE_BYTES or struct.unpack_from("3i", data) != (19920718, 1, 2):
        return None

    def word(offset, form="Q"):
        return struct.unpack_from(form, data, offset)[0]

    tail = Tail(*struct.unpack_from("4iq", data, TAIL))
    entries = [PROCESSES + PROCESS_BYTES * i for i in range(tail.processes)]
    entries = [entry for entry in entries if word(entry + COUNTS, "i")]
    cards = {}
    for i in range(word(56)):
        offsets = [MEMORIES + 64 * i + at for at in (0, 16, 32)] + [ACTIVITIES + 48 * i + 16]
        sums = [sum(word(entry + offset) for entry in entries) for offset in offsets]
        uuid = data[UUIDS + 96 * i :][:40].decode()
        cards[uuid] = Card(word(QUOTAS + 8 * i), word(CAPS + 8 * i), *sums)
    return cards, tail


@pytest.fixture
def cache(machine):
    return machine.scratch / "container.cache"


def start(machine, cache, ordinal=0, **more):
    variables = {f"{MEMORY}_0": "4g", f"{MEMORY}_1": "6g", COMPUTE: 40, CACHE: cache}
    return Puppet(machine, env=drop_in(machine, **variables, **more)).open(ordinal)


def totals(cache):
    shown = read(cache)
    return shown and sum(card.total for card in shown[0].values())


def test_memory_follows_the_container_without_any_launch(machine, cache):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    first, second = (start(machine, cache, ordinal, CUDA_TASK_PRIORITY=0) for ordinal in (0, 1))
    context = first.used()
    first.take(GIB)
    second.take(2 * GIB)
    assert eventually(lambda: totals(cache) == 3 * GIB + 2 * context)
    cards, tail = read(cache)
    assert [cards[uuid] for uuid in card_uuids(machine)] == [
        Card(4 * GIB, 40, context, GIB, context + GIB, 0),
        Card(6 * GIB, 40, context, 2 * GIB, context + 2 * GIB, 0),
    ]
    assert (tail.priority, tail.launched, tail.launched_at_s) == (0, 0, 0)
    second.kill()
    assert eventually(lambda: totals(cache) == GIB + context)
    first.finish()
    assert eventually(lambda: totals(cache) == 0)


def test_work_shows_as_a_share_and_as_a_recent_launch(machine, cache):
    puppet = start(machine, cache)
    puppet.send("keep_busy", "main-stream", puppet.iterations(1000), 20000)

    def is_near_cap():
        shown = read(cache)
        return shown and [25 < card.percent < 45 for card in shown[0].values()] == [True]

    assert eventually(is_near_cap, 15)
    tail = read(cache)[1]
    assert (tail.priority, tail.launched) == (1, 2)
    assert abs(tail.launched_at_s - time.time()) < 60


def test_a_file_that_is_cut_short_is_mended_in_place_and_lifts_no_limit(machine, cache):
    puppet = start(machine, cache)
    assert eventually(lambda: read(cache))
    inode = cache.stat().st_ino
    os.truncate(cache, 0)
    assert puppet.ask_for(4 * GIB) == OUT_OF_MEMORY
    assert eventually(lambda: totals(cache) == puppet.used())
    assert cache.stat().st_ino == inode


@pytest.mark.parametrize("obstacle", ["other file", "link", "no folder"])
def test_a_path_that_cannot_be_the_cache_costs_one_warning(machine, cache, obstacle):
    precious = machine.scratch / "precious"
    precious.write_text("some data")
    if obstacle == "no folder":
        cache = machine.scratch / "missing" / cache.name
    else:
        (cache.symlink_to if obstacle == "link" else cache.hardlink_to)(precious)
    puppet = start(machine, cache)
    assert puppet.memory().total == 4 * GIB
    said = []
    assert eventually(lambda: said.extend(puppet.said()) or said)
    puppet.finish()
    assert_one_line(said + puppet.said(), cache, "limits hold")
    assert precious.read_text() == "some data"


@pytest.mark.parametrize("layout", ["hami", "volcano"])
def test_the_node_finds_it_in_the_containers_folder(node, layout):
    container = getattr(node, layout)()
    puppet = container.puppet(uid=7001).open()
    assert eventually(lambda: totals(container.cache) == puppet.used())
    assert list(container.cache.parent.glob("*.cache")) == [container.cache]
