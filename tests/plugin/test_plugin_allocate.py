"""What the plugin offers, which units it prefers, and what a container is given."""

import json
import stat
from pathlib import Path

import pytest
from plugin_support import SHARE, UNITS, pairs, refusal, share_of, share_path


def test_it_registers_and_offers_each_card_in_units(node):
    node.start(gpus=2)
    status = node.machine.run(node.machine.tranche, "status", "--json", env={"TRANCHE_SIM_GPUS": 2})
    uuids = [gpu["uuid"] for gpu in json.loads(status.stdout)["gpus"]]
    assert node.cards == {uuid: [f"{uuid}::{n}" for n in range(UNITS)] for uuid in uuids}
    registration = node.endpoint.registration
    assert (registration.version, registration.resource_name) == (
        "v1beta1",
        "tranche.dev/gpu-memory",
    )
    assert registration.options == node.endpoint.options
    assert registration.options.pre_start_required
    assert registration.options.get_preferred_allocation_available
    assert stat.S_IMODE(node.endpoint.path.stat().st_mode) == 0o600


def test_a_container_gets_its_share_the_library_and_its_card(node):
    _, second = node.start(gpus=2)
    grant = node.endpoint.allocate(second[10:30])
    share = share_of(grant)
    assert share.pop("name") == share_path(grant).stem
    assert share.pop("gpu") == list(node.cards)[1]
    assert share == {"state-dir": "/run/tranche", "memory": "20G", "guarantee": "25.3164%"}
    assert pairs(grant.envs) == {"NVIDIA_VISIBLE_DEVICES": list(node.cards)[1]}
    assert not (grant.devices or grant.annotations or grant.cdi_devices)
    mounts = {mount.container_path: mount for mount in grant.mounts}
    assert [path for path, mount in mounts.items() if not mount.read_only] == ["/run/tranche"]
    assert mounts["/run/tranche"].host_path == str(node.machine.state)
    library = Path(mounts["/etc/ld.so.preload"].host_path).read_text().strip()
    assert Path(mounts[library].host_path).read_bytes() == node.machine.library.read_bytes()
    assert stat.S_IMODE(Path(mounts[SHARE].host_path).stat().st_mode) == 0o644


def test_the_tenant_follows_from_the_units_in_any_order(node):
    first, second = node.start(gpus=2)
    choices = [first[:3], first[2::-1], first[1:4], first[:2], second[:3]]
    names = [share_of(node.endpoint.allocate(ids))["name"] for ids in choices]
    assert names[0] == names[1]
    assert len(set(names)) == 4


def test_flags_set_the_terms(node):
    flags = ["--unit", "256Mi", "--cap", "--reserve=15G", "--gpu=2", "--resource=example.com/vram"]
    [ids] = node.start(*flags, gpus=3)
    assert len(ids) == 256
    assert node.endpoint.registration.resource_name == "example.com/vram"
    node.await_line("offering GPU 2 ")
    share = share_of(node.endpoint.allocate(ids[:64]))
    assert (share["memory"], share["guarantee"], share["compute"]) == ("16G", "25%", "25%")
    assert share_of(node.endpoint.allocate(ids))["compute"] == "100%"
    code, text = refusal(node.endpoint.allocate, ids[:2])
    assert code == "FAILED_PRECONDITION"
    assert "512 MiB is too small" in text and "ask for 3 units of example.com/vram" in text


def test_each_strategy_names_the_card(node):
    strategies = "volume-mounts, CDI-CRI,cdi-annotations,device-nodes,cuda-envvar"
    _, ids = node.start("--device-list-strategy", strategies, "--cdi-kind=example.com/gpu", gpus=2)
    uuid = list(node.cards)[1]
    grant = node.endpoint.allocate(ids[:1])
    markers = "/var/run/nvidia-container-devices"
    assert pairs(grant.envs) == {"NVIDIA_VISIBLE_DEVICES": markers, "CUDA_VISIBLE_DEVICES": uuid}
    assert {m.container_path: m.host_path for m in grant.mounts}[f"{markers}/{uuid}"] == "/dev/null"
    assert [device.name for device in grant.cdi_devices] == [f"example.com/gpu={uuid}"]
    key = f"cdi.k8s.io/tranche_{share_of(grant)['name']}"
    assert pairs(grant.annotations) == {key: f"example.com/gpu={uuid}"}
    nodes = ["/dev/nvidia1", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"]
    given = [(spec.host_path, spec.container_path, spec.permissions) for spec in grant.devices]
    assert given == [(path, path, "rw") for path in nodes]


def test_with_cdi_an_images_own_list_of_cards_is_voided(node):
    [ids] = node.start("--device-list-strategy=cdi-cri")
    grant = node.endpoint.allocate(ids[:1])
    assert pairs(grant.envs) == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert not grant.annotations


@pytest.mark.parametrize(("placement", "card"), [("pack", 2), ("spread", 1)])
def test_a_request_is_placed_on_one_card(node, placement, card):
    cards = node.start(f"--placement={placement}", gpus=3)
    free = [cards[0][:7], cards[1], cards[2][1:20:2]]
    offered = ["GPU-gone::1", *free[2], *free[1], *free[0]]
    assert node.endpoint.prefer(offered, 8) == free[card][:8]


def test_an_init_containers_units_decide_the_card(node):
    first, second = node.start(gpus=2)
    assert (
        node.endpoint.prefer(first[:6] + second[:9], 6, second[40:44]) == second[:2] + second[40:44]
    )
    code, text = refusal(node.endpoint.prefer, first + second[:1], 6, second[40:44])
    assert code == "RESOURCE_EXHAUSTED"
    assert "that of its init container has 5 free" in text


def test_a_request_that_would_straddle_cards_is_refused(node):
    first, second = node.start(gpus=2)
    code, text = refusal(node.endpoint.prefer, first[:30] + second[:35], 50)
    assert code == "RESOURCE_EXHAUSTED"
    assert text.startswith("50 units of tranche.dev/gpu-memory would straddle cards")
    assert "has 35 free" in text
    code, text = refusal(node.endpoint.allocate, first[:2] + second[:2])
    assert code == "INVALID_ARGUMENT"
    assert "straddle two cards, {} and {}".format(*node.cards) in text
    node.await_line(text)
    assert node.shares() == set()


def test_ids_that_were_never_offered_are_refused(node):
    [ids] = node.start()
    [uuid] = node.cards
    cases = [
        ([], "names no units"),
        ([ids[0], ids[0]], "names a unit twice"),
        ([f"{uuid}::{UNITS}"], f"has no unit {UNITS}"),
        (["GPU-00000000-1111-2222-3333-444444444444::0"], "is not among the GPUs on offer"),
        (["50% é\n"], "'50% é"),
    ]
    for bad in ["", "::1", "../../x::1", uuid, *(f"{uuid}::{n}" for n in ["", "01", "-1", 2**64])]:
        cases.append(([bad], "is not the id of a unit"))
    for request, reason in cases:
        code, text = refusal(node.endpoint.allocate, request)
        assert code == "INVALID_ARGUMENT" and reason in text
    for count in (0, -1):
        assert refusal(node.endpoint.prefer, ids, count)[0] == "INVALID_ARGUMENT"
    requests = [{"devices_ids": ids[:1]}, {"devices_ids": ["bad"]}]
    refusal(node.endpoint.call, "Allocate", container_requests=requests)
    assert node.shares() == set()


def test_several_containers_in_one_request_get_their_own_shares(node):
    [ids] = node.start()
    requests = [{"devices_ids": ids[:1]}, {"devices_ids": ids[1:4]}]
    grants = node.endpoint.call("Allocate", container_requests=requests).container_responses
    assert [share_of(grant)["memory"] for grant in grants] == ["1G", "3G"]


def test_mig_instances_stand_for_their_card_and_shared_memory_is_offered_once(node):
    cards = node.start(gpus=2, env={"TRANCHE_SIM_MIG": "1:1c.3g,+2c,1g"})
    assert [(ids[0][:3], len(ids)) for ids in cards] == [("GPU", UNITS), ("MIG", 39), ("MIG", 9)]
    node.await_line("GPU 1:1 is left out: it shares its memory with 1:0")
    grant = node.endpoint.allocate(cards[2])
    assert pairs(grant.envs) == {"NVIDIA_VISIBLE_DEVICES": list(node.cards)[2]}
    assert share_of(grant)["guarantee"] == "100%"


def test_the_most_units_fit_in_a_list_and_in_a_request(node):
    cards = node.start("--unit=40M", gpus=8)
    everything = [unit for ids in cards for unit in ids]
    assert len(everything) > 16_000
    assert node.endpoint.prefer(everything, len(cards[0])) == cards[0]
    assert share_of(node.endpoint.allocate(cards[0]))["memory"] == f"{40 * len(cards[0])}M"
