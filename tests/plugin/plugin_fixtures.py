"""Apart from plugin_support, whose import skips a test where grpcio is missing."""

import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def bare_node(machine):
    """With no kubelet yet. Its sockets are not under tmp_path, which is too long for them."""
    from plugin_support import Node

    with tempfile.TemporaryDirectory(prefix="kubelet-", dir="/tmp") as root:
        node = Node(machine, Path(root))
        yield node
        node.close()


@pytest.fixture
def kubelet_node(bare_node):
    bare_node.kubelet.start()
    return bare_node
