"""Cards that fail, and a driver that does."""

import pytest
from plugin_support import refusal, share_of


def next_health(node):
    """Each card's, from the next list."""
    health = node.endpoint.next_list()
    return ["/".join({health[unit] for unit in ids}) for ids in node.cards.values()]


@pytest.mark.parametrize(
    ("fault", "text", "health", "cause"),
    [
        ("lost-1", "", ["Healthy", "Unhealthy"], "does not answer"),
        ("down", "", ["Unhealthy"] * 2, "NVML"),
        ("remapped-3-value", "1", ["Unhealthy"] * 2, "could not remap"),
    ],
)
def test_a_card_is_unhealthy_while_its_fault_lasts(node, fault, text, health, cause):
    _, second = node.start(gpus=2)
    path = node.fault(fault, text)
    while next_health(node) != health:
        pass
    code, reason = refusal(node.endpoint.allocate, second[:1])
    assert code == "FAILED_PRECONDITION" and "is unhealthy" in reason and cause in reason
    path.unlink()
    while next_health(node) != ["Healthy"] * 2:
        pass
    node.await_line("GPU 1 is healthy again")


def test_only_a_critical_xid_counts_and_it_lasts(node):
    first, second = node.start("--ignore-xids", "63, 94", gpus=2)
    node.fault("xid-1", "13\n31\n43\n45\n68\n109\n94\n")
    node.fault("xid-0", "31\n48\n13\n")
    assert next_health(node) == ["Unhealthy", "Healthy"]
    node.await_line("GPU 0 is unhealthy: it reported XID 48")
    node.kubelet.await_lists(3)
    assert node.endpoint.prefer(first[:2] + second, 2) == second[:2]


def test_an_instance_shares_its_cards_xid(node):
    node.start(gpus=2, env={"TRANCHE_SIM_MIG": "1:3g,2g"})
    node.fault("xid-1", "79\n")
    assert next_health(node) == ["Healthy", "Unhealthy", "Unhealthy"]


def test_a_card_that_was_lost_at_the_start_is_offered_when_it_answers(node):
    path = node.fault("lost-0")
    [ids] = node.start(gpus=2)
    node.await_line("GPU 0 is left out")
    path.unlink()
    assert len(node.endpoint.next_list()) == 2 * len(ids)


def test_it_serves_and_ends_while_nvml_hangs(node):
    [ids] = node.start()
    grant = node.endpoint.allocate(ids[:1])
    node.fault("hang", "600")
    assert next_health(node) == ["Unhealthy"]
    node.await_line("NVML has not answered for 3 s")
    node.endpoint.call("PreStartContainer", devices_ids=ids[:1])
    node.process.terminate()
    assert node.process.wait() == 0
    assert share_of(grant)["memory"] == "1G"
