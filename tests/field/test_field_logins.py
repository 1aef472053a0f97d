"""A container's share holds in a login, which has none of the container's variables."""

import pytest
from site_support import by_ssh, by_su, needs_ssh
from tenant_support import GIB, OUT_OF_MEMORY, assert_near_cap, only_tenant


@pytest.mark.parametrize(
    "log_in", [by_su, pytest.param(by_ssh, marks=needs_ssh)], ids=["su", "ssh"]
)
def test_a_share_of_4gi_holds_after_a_login(machine, host, log_in):
    host.share("pod", memory="4Gi", compute="30%")
    host.preload_everywhere()
    host.puppet("ana").open().take(2 * GIB)
    puppet = log_in(host).open()
    assert puppet.memory().total == 4 * GIB
    assert puppet.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert_near_cap(puppet.busy_percent(), 30)
    assert len(only_tenant(machine)["pids"]) == 2
    puppet.finish()
