"""The chart's DaemonSets on a real Kubernetes, and pods that share the simulated card."""

import json

import pytest
from kubernetes_node import Node, require_kubernetes
from kubernetes_support import (
    CHART_INSIDE,
    PODS,
    RESOURCE,
    SYSTEM,
    TEAM,
    Cluster,
    Pod,
    image_of_this_build,
)
from sandbox_init import HOST_NAME
from tenant_support import GIB, OUT_OF_MEMORY, SUCCESS, Busy, assert_near_cap, tenants

# The first test's time includes the node's start, whose own waits say more when they fail.
pytestmark = pytest.mark.timeout(900)

IMAGE = "localhost/tranche:1"
UNITS = 79  # the whole GiB that the card has for programs
KERNEL_ITERATIONS = 500_000  # a millisecond
LIMIT = "tranche_tenant_memory_limit_bytes"
USED = "tranche_tenant_memory_used_bytes"
REFUSED = "tranche_tenant_refused_allocations_total"


@pytest.fixture(scope="module")
def installed(build, module_sandbox, image):
    require_kubernetes(build, module_sandbox, image)
    ours = image_of_this_build(module_sandbox, image, IMAGE)
    cluster = Cluster(Node(module_sandbox, [image, ours]), image)
    cluster.install(ours.name)
    return cluster


@pytest.fixture
def cluster(installed):
    yield installed
    installed.remove_pods()


def assert_quota(puppet, gib):
    """It can take all but the last GiB, which holds its context, and not that one."""
    assert puppet.memory().total == gib * GIB
    assert puppet.ask_for(gib * GIB) == OUT_OF_MEMORY
    assert puppet.ask_for((gib - 1) * GIB) == SUCCESS
    assert puppet.ask_for(GIB) == OUT_OF_MEMORY


def assert_still_full(puppet, gib):
    assert puppet.memory().total == gib * GIB
    assert puppet.ask_for(GIB) == OUT_OF_MEMORY


def percents(*puppets):
    """Of the card's time that each gets, side by side, once savings are spent."""
    for milliseconds in (500, 2000):
        for puppet in puppets:
            puppet.send("keep_busy", "main-stream", KERNEL_ITERATIONS, milliseconds)
        results = [Busy(*puppet.receive()).percent for puppet in puppets]
    return results


def assert_unscheduled(pod):
    def reason():
        conditions = pod.status().get("conditions", [])
        return [each["message"] for each in conditions if each.get("reason") == "Unschedulable"]

    assert f"Insufficient {RESOURCE}" in pod.cluster.wait_until(reason, "the scheduler")[0]
    assert pod.status()["phase"] == "Pending"


def test_two_pods_hold_their_shares_and_a_third_waits_until_one_ends(cluster):
    assert cluster.units_on_offer() == UNITS
    pods = Pod(cluster, "small", 16), Pod(cluster, "large", 63, uid=2000)
    small, large = (pod.puppet() for pod in pods)
    third = Pod(cluster, "third", 10)
    assert_quota(small, 16)
    assert_quota(large, 63)
    shown = tenants(cluster.sandbox)
    assert len({tenant["gpu_uuid"] for tenant in shown}) == 1
    assert sorted(tenant["memory_limit_bytes"] for tenant in shown) == [16 * GIB, 63 * GIB]

    few, many = percents(small, large)
    assert_near_cap(100 * few / (few + many), 100 * 16 / UNITS)
    assert percents(small)[0] > 2 * few, "an idle neighbour's time is lent"

    assert_unscheduled(third)
    small.finish()
    pods[0].await_phase("Succeeded")
    assert_quota(third.puppet(), 10)
    assert_still_full(large, 63)


def test_a_pod_cannot_raise_its_share_but_can_tighten_it(cluster):
    wishes = {
        "TRANCHE_MEMORY": "70G",
        "TRANCHE_GUARANTEE": "90%",
        "TRANCHE_NAME": "free",
        "TRANCHE_STATE_DIR": "/tmp/own",
        "CUDA_DEVICE_MEMORY_LIMIT": "70000m",
        "LD_PRELOAD": "",
    }
    greedy = Pod(cluster, "greedy", 4, env=wishes)
    modest = Pod(cluster, "modest", 4, env={"TRANCHE_MEMORY": "2G"})
    assert_quota(greedy.puppet(), 4)
    assert_quota(modest.puppet(), 2)

    second = greedy.shell(
        r"printf 'open 0\n' | env -i TRANCHE_SIM_DIR=$TRANCHE_SIM_DIR /bin/puppet"
    )
    assert second.returncode != 0, "the first process has left no room for another context"
    assert "OUT_OF_MEMORY" in second.stderr
    assert "Read-only file system" in greedy.shell("echo >/etc/tranche/share.conf").stderr


def test_an_init_container_has_a_share_of_its_own(cluster):
    pod = Pod(cluster, "staged", 3, init_units=5)
    assert_quota(pod.puppet(), 3)
    assert int(pod.log("first").split()[-1]) == 5 * GIB


def test_the_exporter_names_the_pods(cluster):
    pods = Pod(cluster, "one", 2), Pod(cluster, "two", 5, uid=2000)
    one, two = (pod.puppet() for pod in pods)
    two.take(3 * GIB)
    assert one.ask_for(3 * GIB) == OUT_OF_MEMORY
    page = cluster.page_where(lambda page: page.by("pod", USED).keys() == {"one", "two"}, "pods")
    where = {"namespace": TEAM, "container": "main", "Hostname": HOST_NAME}
    assert page.by("pod", LIMIT, **where) == {"one": 2 * GIB, "two": 5 * GIB}
    assert page.value(USED, pod="two") - page.value(USED, pod="one") == 3 * GIB
    assert (page.value(REFUSED, pod="one"), page.value(REFUSED, pod="two")) == (1, 0)
    assert page.by("pod", "tranche_tenant_processes") == {"one": 1, "two": 1}
    assert list(page.by("pod", "DCGM_FI_DEV_POWER_USAGE")) == [None]
    assert page.value("tranche_kubelet_up") == page.value("tranche_state_up") == 1


def test_the_files_of_ended_pods_are_freed(cluster):
    cluster.wait_until(lambda: not cluster.files_of_shares(), "earlier pods' files to go")
    pods = [Pod(cluster, name, 2) for name in ("finished", "deleted")]
    finished, _ = (pod.puppet() for pod in pods)
    assert len(cluster.files_of_shares()) == 6
    finished.finish()
    cluster.wait_until(lambda: len(cluster.files_of_shares()) == 3, "a finished pod's files to go")
    cluster.node.ask("DELETE", f"{PODS}/deleted")
    cluster.wait_until(lambda: not cluster.files_of_shares(), "a deleted pod's files to go")


def kill_plugin(cluster):
    before = cluster.system_container("plugin")
    task = before["containerID"].removeprefix("containerd://")
    cluster.sandbox.output("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", task)

    def is_back():
        now = cluster.system_container("plugin")
        return now["restartCount"] > before["restartCount"] and now["ready"]

    cluster.wait_until(is_back, "the plugin's next run")
    cluster.await_registration()


def kill_kubelet(cluster):
    earlier = cluster.registrations()
    cluster.node.kubelet.kill()
    cluster.node.kubelet.wait()
    page = cluster.page_where(lambda page: page.value("tranche_kubelet_up") == 0, "the outage")
    assert page.by("pod", LIMIT) == {"old": 60 * GIB}
    cluster.node.start_kubelet()
    cluster.await_registration(earlier)
    cluster.page_where(lambda page: page.value("tranche_kubelet_up") == 1, "the kubelet")


@pytest.mark.parametrize("kill", [kill_kubelet, kill_plugin])
def test_a_restart_loses_nothing(cluster, kill):
    cluster.wait_until(lambda: not cluster.files_of_shares(), "earlier pods' files to go")
    pod = Pod(cluster, "old", 60)
    old = pod.puppet()
    assert_quota(old, 60)
    cluster.page_where(lambda page: page.value(LIMIT, pod="old"), "the pod's label")
    files = set(cluster.files_of_shares())

    kill(cluster)
    assert_quota(Pod(cluster, "new", UNITS - 60).puppet(), UNITS - 60)
    assert_unscheduled(Pod(cluster, "extra", 1))
    assert_still_full(old, 60)
    assert pod.status()["phase"] == "Running"
    assert files < set(cluster.files_of_shares())
    page = cluster.page_where(lambda page: page.value(LIMIT, pod="new"), "the new pod's label")
    assert page.by("pod", LIMIT) == {"old": 60 * GIB, "new": (UNITS - 60) * GIB}


@pytest.mark.parametrize(("part", "capabilities"), [("plugin", 0b10), ("exporter", 0)])
def test_all_this_takes_few_privileges(cluster, part, capabilities):
    inside = ["kubectl", "exec", "--namespace", SYSTEM, f"daemonset/tranche-{part}", "--"]
    status = cluster.sandbox.output(*inside, "cat", "/proc/1/status")
    assert f"CapEff:\t{capabilities:016x}\n" in status
    assert "NoNewPrivs:\t1\nSeccomp:\t2\n" in status


def test_every_manifest_is_accepted(cluster):
    """The ServiceMonitor's kind is ours here, so only its metadata is checked."""
    kind = {
        "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True}],
        },
    }
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    kind["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": anything}
    cluster.node.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", kind)
    cluster.wait_until(lambda: cluster.node.get("/apis/monitoring.coreos.com/v1"), "the new kind")
    extras = {"env": [{"name": "TRANCHE_LOG", "value": "debug"}], "priorityClassName": "high"}
    values = {
        "image": IMAGE,
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"gpu": "true"},
        "podAnnotations": {"note": 'a: "b" # c'},
        "plugin": extras | {"deviceListStrategy": ["volume-mounts"], "gpus": [0], "cap": True},
        "exporter": extras
        | {
            "counters": "DCGM_FI_DEV_GPU_TEMP, gauge, Heat.\r\n",
            "service": {"annotations": {"prometheus.io/scrape": "true"}},
            "serviceMonitor": {"enabled": True, "labels": {"release": "1"}},
        },
    }
    box, place = cluster.sandbox, f"--namespace={SYSTEM}"
    template = ["helm", "template", "x", CHART_INSIDE, place, "--values=-"]
    text = box.output(*template, input=json.dumps(values))
    check = ["--dry-run=server", "--validate=strict", "--warnings-as-errors", "--output=name"]
    accepted = box.output("kubectl", "create", *check, "--filename=-", input=text).split()
    assert sorted(accepted) == [
        "configmap/x-tranche-exporter",
        "daemonset.apps/x-tranche-exporter",
        "daemonset.apps/x-tranche-plugin",
        "service/x-tranche-exporter",
        "servicemonitor.monitoring.coreos.com/x-tranche-exporter",
    ]


# The tests from here on change the release.


def test_an_upgrade_leaves_running_pods_as_they_are(cluster, image):
    mark = "second release"
    tail = f"tail -c {len(mark)} /usr/local/tranche/lib/libtranche.so | grep -c '{mark}'"
    old_pod = Pod(cluster, "old", 16)
    old = old_pod.puppet()
    assert_quota(old, 16)

    second = image_of_this_build(cluster.sandbox, image, "localhost/tranche:2", mark.encode())
    cluster.node.load(second)
    cluster.install(second.name, cap=True)
    new_pod = Pod(cluster, "new", 16)
    new = new_pod.puppet()
    assert [pod.shell(tail).stdout for pod in (old_pod, new_pod)] == ["0\n", "1\n"]
    assert_still_full(old, 16)
    assert_quota(new, 16)
    (capped,) = percents(new)
    assert_near_cap(capped, 100 * 16 / UNITS)
    assert percents(old)[0] > 2 * capped


def test_a_share_that_would_straddle_cards_fails_with_the_reason(cluster):
    cluster.install(IMAGE, env=[{"name": "TRANCHE_SIM_GPUS", "value": "2"}])
    cluster.wait_until(lambda: cluster.units_on_offer() == 2 * UNITS, "the second card")
    pod = Pod(cluster, "wide", UNITS + 1)
    pod.await_phase("Failed")
    assert pod.status()["reason"] == "UnexpectedAdmissionError"
    assert f"{UNITS + 1} units of {RESOURCE} would straddle cards" in pod.status()["message"]
