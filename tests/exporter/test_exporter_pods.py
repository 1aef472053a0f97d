"""-k, beside a stand-in for the kubelet's pod-resources socket."""

import json
import tempfile
import threading
from pathlib import Path

import pytest
from exporter_support import PATIENCE_S, lint
from harness.kubelet import RESOURCE, TYPES, serve
from tenant_support import GIB, run_prefix, under

CARD = "GPU-00000000-1111-2222-3333-444444444444"
# Units, and the name that the plugin gives their tenant.
FIRST, FIRST_UNITS = "k8s-2a8b4f01dd267afd", [f"{CARD}::1", f"{CARD}::0"]
SECOND, SECOND_UNITS = "k8s-e3523c829240ddad", [f"{CARD}::2"]

UP = "tranche_kubelet_up"
POWER = "DCGM_FI_DEV_POWER_USAGE"
LIMIT = "tranche_tenant_memory_limit_bytes"
REFUSED = "tranche_tenant_refused_allocations_total"


class Lister:
    def __init__(self, path):
        self.path = path
        self.flags = ["-k", f"--pod-resources-kubelet-socket={path}"]
        self.pods = {}  # a name: its container's resource and ids
        self.instead = None  # makes the answer in place of the list
        self.start()

    def start(self):
        self._server = serve(self.path, "v1.PodResourcesLister", "List", self._answer)

    def stop(self):
        self._server.stop(None).wait()

    def _answer(self, request, context):
        if instead := self.instead:
            return instead(context)
        pods = []
        for name, (resource, ids) in dict(self.pods).items():
            devices = [{"resource_name": resource, "device_ids": [one]} for one in ids]
            containers = [{"name": "idle"}, {"name": "main", "devices": devices}]
            pods.append({"name": name, "namespace": "lab", "containers": containers})
        return TYPES["ListPodResourcesResponse"](pod_resources=pods).SerializeToString()


@pytest.fixture
def kubelet():
    """Not under tmp_path, which is too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="kubelet-", dir="/tmp") as root:
        lister = Lister(Path(root, "kubelet.sock"))
        yield lister
        lister.stop()


def whole_page(exporter):
    return exporter.page_where(lambda page: page.value(UP) == page.value("tranche_nvml_up") == 1)


def uuids_of(machine):
    gpus = json.loads(machine.run(machine.tranche, "status", "--json").stdout)["gpus"]
    return [gpu["uuid"] for gpu in gpus]


def test_pods_that_share_a_card_label_their_tenants_and_not_the_card(machine, start, kubelet):
    odd = 'a"b\\c'
    kubelet.pods = {"train": (RESOURCE, FIRST_UNITS), odd: ("lab.test/vram", SECOND_UNITS)}
    inner = run_prefix(machine, "--name=inner", "--memory=1G")
    under(machine, "--name", FIRST, "--memory=2G", "--", *inner[:-1]).open()
    under(machine, "--name", SECOND, "--memory=3G").open()
    under(machine, "--name=host", "--memory=4G").open()
    page = whole_page(start(*kubelet.flags))
    pods = {each["tenant"]: each.get("pod") for each, _ in page.series(LIMIT)}
    assert pods == {FIRST: "train", "inner": "train", SECOND: odd, "host": None}
    assert page.value(LIMIT, pod=odd, namespace="lab", container="main") == 3 * GIB
    assert list(page.by("pod", POWER)) == [None]
    assert lint(page.text).returncode in (0, 3)


def test_whole_cards_are_labelled_as_in_dcgm_exporter(machine, start, kubelet):
    machine.env["TRANCHE_SIM_GPUS"] = "8"
    uuids = uuids_of(machine)
    kubelet.pods = {
        "two-cards": ("nvidia.com/gpu", [uuids[0], "nvidia1"]),
        "lone-replicas": ("nvidia.com/gpu", [f"{uuids[2]}::0", f"{uuids[2]}::3"]),
        "sharer-a": ("nvidia.com/gpu", [f"{uuids[3]}::0"]),
        "sharer-b": ("nvidia.com/gpu", ["nvidia3/vgpu1"]),
        "renamed": ("nvidia.com/a100", [uuids[4]]),
        "unlisted": ("nvidia.com/a10", [uuids[5]]),
        "share": (RESOURCE, [f"{uuids[6]}::0"]),
    }
    exporter = start(*kubelet.flags, "--nvidia-resource-names=lab.test/x, nvidia.com/a100")
    pods = [each.get("pod") for each, _ in whole_page(exporter).series(POWER)]
    assert pods == ["two-cards", "two-cards", "lone-replicas", None, "renamed", None, None, None]
    kubelet.pods = {}
    exporter.page_where(lambda page: list(page.by("pod", POWER)) == [None])


def test_mig_instances_are_labelled_by_uuid_or_by_name(machine, start, kubelet):
    machine.env["TRANCHE_SIM_MIG"] = "0:3g,2g,1g"
    ids = list(start().ready_page().by("GPU_I_ID", POWER))
    kubelet.pods = {
        "by-uuid": ("nvidia.com/mig-3g.40gb", [uuids_of(machine)[1]]),
        "by-name": ("nvidia.com/gpu", [f"nvidia0/gi{ids[2]}"]),
    }
    page = whole_page(start(*kubelet.flags))
    pods = {each["GPU_I_PROFILE"][:2]: each.get("pod") for each, _ in page.series(POWER)}
    assert pods == {"3g": "by-uuid", "2g": None, "1g": "by-name"}


def test_variables_the_old_labels_and_the_nodes_name(machine, start, kubelet):
    kubelet.pods = {"whole": ("nvidia.com/gpu", ["nvidia0"]), "part": (RESOURCE, FIRST_UNITS)}
    under(machine, "--name", FIRST, "--memory=2G").open()
    env = {
        "DCGM_EXPORTER_KUBERNETES": "true",
        "DCGM_POD_RESOURCES_KUBELET_SOCKET": kubelet.path,
        "NODE_NAME": "node7",
    }
    page = whole_page(start("-o", "-r", "localhost:5555", env=env))
    old = {"pod_namespace": "lab", "container_name": "main", "Hostname": "node7"}
    assert list(page.by("pod_name", POWER, **old)) == ["whole"]
    assert page.by("pod_name", LIMIT, **old) == {"part": 2 * GIB}
    assert not {"pod", "namespace", "container"} & page.labels(LIMIT).keys()


def test_the_next_pod_with_the_same_units_starts_from_zero(machine, start, kubelet):
    exporter = start(*kubelet.flags)
    for pod, refusals in (("earlier", 3), ("later", 1)):
        kubelet.pods = {pod: (RESOURCE, FIRST_UNITS)}
        puppet = under(machine, "--name", FIRST, "--memory=1G").open()
        exporter.page_with(LIMIT, GIB, pod=pod)
        for _ in range(refusals):
            puppet.ask_for(GIB)
        puppet.finish()
        page = exporter.page_where(lambda page: not page.series(LIMIT))
    assert page.by("pod", REFUSED) == {"earlier": 3, "later": 1}


def test_a_kubelet_may_come_late_and_restart(machine, start, kubelet):
    kubelet.pods = {"train": (RESOURCE, FIRST_UNITS)}
    kubelet.stop()
    under(machine, "--name", FIRST, "--memory=1G").open().ask_for(GIB)
    exporter = start(*kubelet.flags)
    page = exporter.ready_page()
    assert (page.value(UP), page.by("pod", REFUSED)) == (0, {None: 1})
    assert str(kubelet.path) in exporter.await_line("until the kubelet answers: (.*)\n")[1]
    for change, up in ((kubelet.start, 1), (kubelet.stop, 0), (kubelet.start, 1)):
        change()
        assert exporter.page_with(UP, up).by("pod", REFUSED) == {"train": 1}
    assert len(exporter.said("the kubelet answers again")) == 2


def test_a_kubelet_that_hangs_or_garbles_holds_up_no_scrape(machine, start, kubelet):
    kubelet.pods = {"whole": ("nvidia.com/gpu", ["nvidia0"])}
    exporter = start(*kubelet.flags)
    whole_page(exporter)
    asked, released = threading.Event(), threading.Event()

    def hang(_):
        asked.set()
        released.wait(2 * PATIENCE_S)
        return b""

    kubelet.instead = hang
    assert asked.wait(PATIENCE_S)
    assert list(exporter.page_with(UP, 0).by("pod", POWER)) == ["whole"]
    exporter.await_line("no gRPC answer")
    kubelet.instead = None
    released.set()
    exporter.page_where(lambda page: page.value(UP) == 1 and page.value(POWER, pod="whole"))
    kubelet.instead = lambda _: b"\x0a\xff"
    assert list(exporter.page_with(UP, 0).by("pod", POWER)) == ["whole"]


def test_the_largest_answer(start, kubelet):
    largest = b"\x7a\xfb\xff\xff\x01".ljust(4 << 20, b"x")  # one field that it does not know
    kubelet.instead = lambda _: largest
    exporter = start(*kubelet.flags)
    exporter.page_with(UP, 1)
    kubelet.instead = lambda _: largest + b"x"
    exporter.await_line("has 4194305 bytes, and the limit is 4194304")
    exporter.page_with(UP, 0)


def test_without_the_flag_the_kubelet_has_no_series(start):
    assert start().ready_page().value(UP) is None
