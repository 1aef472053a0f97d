"""A device plugin on the simulator, beside a stand-in kubelet."""

import re
import threading
import time
from pathlib import Path

import pytest

grpc = pytest.importorskip("grpc")
kubelet = pytest.importorskip("harness.kubelet")

PATIENCE_S = kubelet.PATIENCE_S
SHARE = "/etc/tranche/share.conf"
UNITS = 79  # whole GiB on the simulated H100


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def refusal(call, *arguments, **fields):
    """The name of the status that a call fails with, and its text."""
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **fields)
    return caught.value.code().name, caught.value.details()


def share_path(grant):
    [path] = [mount.host_path for mount in grant.mounts if mount.container_path == SHARE]
    return Path(path)


def share_of(grant):
    return dict(re.findall(r"^(\S+) = (.*)$", share_path(grant).read_text(), re.M))


def pairs(entries):
    return {entry.key: entry.value for entry in entries}


class Node:
    def __init__(self, machine, root):
        self.machine = machine
        self.kubelet = kubelet.Kubelet(root)
        self.stage = machine.scratch / "stage"
        self.process = self.endpoint = None
        self.lines = []
        self.cards = {}  # each one's ids, by UUID
        self._readers = []

    def command(self, *flags, stage=None):
        own = [f"--stage-dir={stage or self.stage}", "--interval=100ms"]
        return [self.machine.tranche, "device-plugin", *self.kubelet.flags, *own, *flags]

    def launch(self, *flags, gpus=1, env=None):
        env = {"TRANCHE_SIM_GPUS": gpus} | (env or {})
        self.process = self.machine.start(*self.command(*flags), env=env)
        self.lines = []
        reader = threading.Thread(target=self.lines.extend, args=[self.process.stderr])
        reader.start()
        self._readers.append((self.process, reader))

    def connect(self):
        """Waits for a registration, and returns each card's ids."""
        self.endpoint = self.kubelet.next_endpoint()
        self.cards = {}
        for unit, health in self.endpoint.next_list().items():
            assert health == "Healthy"
            self.cards.setdefault(unit.split("::")[0], []).append(unit)
        return list(self.cards.values())

    def start(self, *flags, **options):
        self.launch(*flags, **options)
        return self.connect()

    def await_line(self, text):
        eventually(lambda: any(text in line for line in self.lines))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def fault(self, name, text=""):
        path = self.machine.scratch / "sim" / "nvml" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(text)
        return path

    def shares(self):
        return set((self.stage / "shares").iterdir())

    def close(self):
        """Ends the plugin by its signal, so that a sanitizer looks for leaks."""
        running = [process for process, _ in self._readers if process.poll() is None]
        for process, reader in self._readers:
            process.terminate()
            process.wait(PATIENCE_S)
            reader.join()
        self.kubelet.stop()
        assert [process.returncode for process in running] == [0] * len(running)
