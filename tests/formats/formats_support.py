"""The samples of each release, and a stand-in for the processes that held its files.

The offsets here are those of the samples, and never follow a change to the headers.
"""

import fcntl
import json
import os
import struct
import threading
import time
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(path.name for path in HERE.glob("[0-9]*"))
ROW_BYTES = 32

VERSION, RECORD_BYTES, END_OF_HEADER, FIRST_SLOT, SLOT_BYTES = 8, 12, 512, 4608, 128
GPU_ENTRIES = range(END_OF_HEADER, FIRST_SLOT, 256)
RECORD_MOMENTS = [168, 232, 240, 248]
RECORD_MOMENTS += [entry + at for entry in GPU_ENTRIES for at in (64, 88, 168, 184, 200, 216)]
TICKET_ARRIVED, TICKET_LAPSES = 16, 24
SEAT_BYTES, SEAT_ACTIVE, SEAT_STATE, SEAT_PRIORITY = 128, 24, 88, 89
SEAT_MOMENTS = [32, 56, 64, 96]
HOLDING, HIGH = 3, 3
WORD = (1 << 64) - 1


def having(name):
    """The folders of the releases that have this sample."""
    found = [HERE / release for release in RELEASES if (HERE / release / name).exists()]
    assert found, name
    return found


def by_release(folder):
    return folder.name


def load_json(path):
    return json.loads(path.read_text())


def dump(name, content):
    """A binary file as text: its name, size and time, and each row that is not all zeros."""
    lines = [f"{name} {len(content)} {time.monotonic_ns()}"]
    for at in range(0, len(content), ROW_BYTES):
        if row := content[at : at + ROW_BYTES].rstrip(b"\0"):
            lines.append(f"{at:05x} {row.hex()}")
    return "\n".join(lines) + "\n"


class Sample:
    def __init__(self, path):
        (self.name, size, taken_ns), *rows = map(str.split, path.read_text().splitlines())
        self.taken_ns = int(taken_ns)
        self.content = bytearray(int(size))
        for at, digits in rows:
            self.put(int(at, 16), bytes.fromhex(digits))

    def put(self, at, content):
        self.content[at : at + len(content)] = content

    def word(self, at):
        return struct.unpack_from("q", self.content, at)[0]

    def move_to_now(self, moments):
        """They are from another boot. Some keep a GPU's index in their lowest bits."""
        by_ns = (time.monotonic_ns() - self.taken_ns) & ~0xFF
        for at in filter(self.word, moments):
            self.put(at, struct.pack("q", self.word(at) + by_ns))


def seat_check(seat, seed=b"seat1"):
    check = int.from_bytes(seed, "little")
    for word in struct.unpack_from("15Q", seat, 8):
        check = (check + word) * 0x9E3779B97F4A7C15 & WORD
        check = (check ^ check >> 32) * 0xD6E8FEB86659FD93 & WORD
        check ^= check >> 32
    return struct.pack("Q", check)


def urgent_holder(board):
    """The offset of the seat that holds the turn at high priority, or None."""
    for at in range(SEAT_BYTES, len(board), SEAT_BYTES):
        if (board[at + SEAT_STATE], board[at + SEAT_PRIORITY]) == (HOLDING, HIGH):
            return at
    return None


class Holder:
    """Puts samples in the state directory, and locks and renews them as their writers did."""

    def __init__(self, machine):
        self.machine = machine
        self._descriptors = []
        self._renewers = []
        self._closing = threading.Event()

    def _place(self, sample, owned):
        self.machine.state.mkdir(exist_ok=True)
        path = self.machine.state / sample.name.replace("UID", str(os.geteuid()))
        path.write_bytes(sample.content)
        path.chmod(0o666 if path.suffix == ".board" else 0o644)
        fd = os.open(path, os.O_RDWR)
        self._descriptors.append(fd)
        for kind, byte in [(fcntl.F_RDLCK, 0), *((fcntl.F_WRLCK, 1 + i) for i in owned)]:
            fcntl.fcntl(fd, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", kind, 0, byte, 1, 0))
        return fd

    def _keep(self, renew):
        def loop():
            while not self._closing.wait(0.01):
                renew()

        renew()
        self._renewers.append(threading.Thread(target=loop))
        self._renewers[-1].start()

    def record(self, sample):
        sample.move_to_now(RECORD_MOMENTS)
        self._place(sample, [i for i in range(8) if sample.word(FIRST_SLOT + i * SLOT_BYTES) & 1])

    def ticket(self, sample):
        sample.move_to_now([TICKET_ARRIVED])
        fd = self._place(sample, [])
        self._keep(
            lambda: os.pwrite(
                fd, struct.pack("q", time.monotonic_ns() + 2900_000_000), TICKET_LAPSES
            )
        )

    def board(self, sample, seed=b"seat1"):
        """Only the seat that holds the turn lives on."""
        at = urgent_holder(sample.content)
        sample.move_to_now([at + moment for moment in SEAT_MOMENTS])
        fd = self._place(sample, [at // SEAT_BYTES - 1])
        seat = sample.content[at : at + SEAT_BYTES]

        def renew():
            struct.pack_into("q", seat, SEAT_ACTIVE, time.monotonic_ns())
            os.pwrite(fd, seat_check(seat, seed) + seat[8:], at)

        self._keep(renew)

    def close(self):
        self._closing.set()
        for renewer in self._renewers:
            renewer.join()
        while self._descriptors:
            os.close(self._descriptors.pop())


def each(name):
    return pytest.mark.parametrize("folder", having(name), ids=by_release)


def latest(name):
    return Sample(having(name)[-1] / name)
