"""Programs under the share files that the plugin writes."""

from plugin_support import SHARE, share_of, share_path
from tenant_support import GIB, OUT_OF_MEMORY, assert_one_line, only_tenant, preloaded

INVALID_VALUE, OPERATING_SYSTEM = 1, 304


def enter(host, grant):
    host.write(SHARE, share_path(grant).read_text())


def test_a_pod_that_shows_itself_other_cards_can_use_only_its_own(host, node, machine):
    _, ids = node.start(gpus=2)
    own = list(node.cards)[1]
    enter(host, node.endpoint.allocate(ids[:3]))
    stray = preloaded(machine, TRANCHE_SIM_GPUS=2)
    assert stray.do("init") == 0
    assert stray.do("retain") == OPERATING_SYSTEM
    assert_one_line(stray.said(), f"{SHARE} allows only {own}")
    assert stray.open(1).memory().total == 3 * GIB
    assert only_tenant(machine)["gpu_uuid"] == own


def test_the_card_reads_in_any_letter_case_and_a_mistake_fails_closed(host, node, machine):
    node.start()
    [uuid] = node.cards
    host.share("pod", gpu=uuid.swapcase(), memory="2G")
    assert preloaded(machine).open().memory().total == 2 * GIB
    host.share("pod", gpu="0", memory="2G")
    refused = preloaded(machine)
    assert refused.do("init") == INVALID_VALUE
    assert_one_line(refused.said(), f"{SHARE}:3: gpu: '0' is not a GPU's whole UUID")


def test_a_lingering_process_counts_against_the_next_pod_with_its_units(host, node, machine):
    [ids] = node.start()
    enter(host, node.endpoint.allocate(ids[:4]))
    lingering = preloaded(machine).open()
    lingering.take(2 * GIB)
    grant = node.endpoint.allocate(ids[:4])
    enter(host, grant)
    later = preloaded(machine).open()
    assert later.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert only_tenant(machine)["name"] == share_of(grant)["name"]
    lingering.finish()
    later.take(2 * GIB)
