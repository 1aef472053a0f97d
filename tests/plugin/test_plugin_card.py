"""The offer against CUDA's own figure for the card. It needs no kubelet, and so no grpcio."""

import re
import tempfile

import pytest
from tenant_support import GIB, Puppet


@pytest.mark.scenario
def test_the_units_fill_the_card_and_it_is_healthy(machine):
    total = Puppet(machine).open().memory().total
    with tempfile.TemporaryDirectory(prefix="kubelet-", dir="/tmp") as root:
        flags = [f"--plugin-dir={root}", f"--pod-resources-socket={root}/pods.sock"]
        flags += [f"--stage-dir={machine.scratch}/stage", "--gpu=0"]
        plugin = machine.start(machine.tranche, "device-plugin", *flags)
        offer, next_line = plugin.stderr.readline(), plugin.stderr.readline()
        assert re.search(rf"offering GPU 0 \(GPU-\S+\) as {total // GIB} units of 1 GiB", offer)
        assert "waiting for the kubelet" in next_line
        plugin.terminate()
        assert plugin.wait() == 0
