import tempfile
from pathlib import Path

import pytest
from site_support import host  # noqa: F401


@pytest.fixture
def holder(machine):
    from formats_support import Holder

    holder = Holder(machine)
    yield holder
    holder.close()


@pytest.fixture
def node(machine):
    from plugin_support import Node

    with tempfile.TemporaryDirectory(prefix="kubelet-", dir="/tmp") as root:
        node = Node(machine, Path(root))
        node.kubelet.start()
        yield node
        node.close()
