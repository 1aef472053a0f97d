"""The chart on a node, the image that it runs, and pods that a test drives."""

import json
import shutil
from pathlib import Path

from cluster_image import PODMAN, Image, require_containers
from exporter_support import Page
from kubernetes_node import RUNTIME_CLASS
from sandbox_init import BUILD, SIM_DIR, SOURCE
from tenant_support import Puppet

ROOT = Path(__file__).resolve().parents[2]
CONTAINERFILE = ROOT / "deploy" / "Containerfile"
CHART = ROOT / "deploy" / "chart"
CHART_INSIDE = SOURCE / CHART.relative_to(ROOT)
RESOURCE = "tranche.dev/gpu-memory"
STAGE = Path("/var/lib/tranche/device-plugin")
SYSTEM = "tranche"
TEAM = "team"
PODS = f"/api/v1/namespaces/{TEAM}/pods"

# All that the strictest of Kubernetes' Pod Security Standards asks for.
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def build_containerfile(sandbox, base, name, *options, text=None):
    require_containers(sandbox, base)
    offline = ["--pull=never", "--network=none", f"--build-arg=BASE={base.name}"]
    command = [*PODMAN, "build", *offline, *options, "--file=-", "--tag", name, SOURCE]
    sandbox.output(*command, input=text or CONTAINERFILE.read_text(), timeout=1200)


def image_of_this_build(sandbox, base, name, library_suffix=b""):
    """The Containerfile's last stage, with the build under test in place of its first. Bytes at
    the library's end make another release of it."""
    stage = sandbox.scratch / "stage"
    prefix = stage / "installed" / "usr" / "local"
    for path in (sandbox.tranche, sandbox.library):
        sandbox.output("install", "-D", path, prefix / path.relative_to(BUILD))
    with (prefix / "lib" / sandbox.library.name).open("ab") as library:
        library.write(library_suffix)
    head, _, last = CONTAINERFILE.read_text().split("\nFROM ")
    options = [f"--build-context=build={stage}", "--no-cache"]
    build_containerfile(sandbox, base, name, *options, text=f"{head}\nFROM {last}")
    shutil.rmtree(stage)
    archive = sandbox.scratch / f"{name.rpartition(':')[2]}.tar"
    sandbox.output(*PODMAN, "save", "--output", archive, name)
    return Image(name, archive)


class Cluster:
    """A node with the chart, and a namespace whose pods have no privilege at all."""

    def __init__(self, node, client_image):
        self.node, self.sandbox, self.client_image = node, node.sandbox, client_image
        self.puppets = []
        for name, level in ((SYSTEM, "privileged"), (TEAM, "restricted")):
            labels = {"pod-security.kubernetes.io/enforce": level}
            node.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        account = f"/api/v1/namespaces/{TEAM}/serviceaccounts/default"
        self.wait_until(lambda: node.get(account), "the controller manager")

    def wait_until(self, holds, what):
        try:
            return self.sandbox.wait_until(holds, what, 120)
        except AssertionError as error:
            looks = ["get pods -A", "get events -A", f"logs -n {SYSTEM} daemonset/tranche-plugin"]
            seen = [self.sandbox.run("kubectl", *look.split()).stdout[-4000:] for look in looks]
            raise AssertionError("\n".join([str(error), *seen])) from None

    def install(self, image_name, **plugin):
        values = {
            "image": image_name,
            "imagePullPolicy": "Never",
            "runtimeClassName": RUNTIME_CLASS,
            "plugin": {"interval": "0.25s"} | plugin,
        }
        release = ["tranche", CHART_INSIDE, "--namespace", SYSTEM, "--values=-"]
        self.sandbox.output("helm", "upgrade", "--install", *release, input=json.dumps(values))
        for part in ("plugin", "exporter"):
            self.wait_until(lambda part=part: self._has_rolled_out(part), f"the {part}")
        self.await_registration()

    def registrations(self):
        """By the plugin's present run."""
        logs = ["kubectl", "logs", "--namespace", SYSTEM, "daemonset/tranche-plugin"]
        return self.sandbox.run(*logs).stdout.count(f"registered {RESOURCE}")

    def await_registration(self, earlier=0):
        """A kubelet that has no plugin fails the pods that it is sent."""
        self.wait_until(lambda: self.registrations() > earlier, "the plugin to register")
        self.wait_until(self.units_on_offer, "units on offer")

    def _has_rolled_out(self, part):
        found = self.node.get(f"/apis/apps/v1/namespaces/{SYSTEM}/daemonsets/tranche-{part}")
        fields = ("observedGeneration", "updatedNumberScheduled", "numberAvailable")
        return [found["status"].get(each) for each in fields] == [
            found["metadata"]["generation"],
            1,
            1,
        ]

    def system_container(self, part):
        """The status of the plugin's or the exporter's."""
        query = f"labelSelector=app.kubernetes.io/component={part}"
        (pod,) = self.node.get(f"/api/v1/namespaces/{SYSTEM}/pods?{query}")["items"]
        return pod["status"]["containerStatuses"][0]

    def units_on_offer(self):
        return int(self.node.status()["allocatable"].get(RESOURCE, 0))

    def page_where(self, holds, what):
        """From the exporter, by way of the chart's Service."""
        path = f"/api/v1/namespaces/{SYSTEM}/services/tranche-exporter:metrics/proxy/metrics"

        def look():
            status, text = self.node.ask("GET", path)
            return status == 200 and holds(page := Page(text)) and page

        return self.wait_until(look, what)

    def files_of_shares(self):
        folders = (STAGE / "shares", STAGE / "deeds", self.sandbox.state)
        return self.sandbox.output("find", *folders, "-name", "*k8s-*").split()

    def remove_pods(self):
        """Those whose puppets are known end at once, and the others after their grace."""
        while self.puppets:
            self.puppets.pop().process.stdin.close()
        assert self.node.ask("DELETE", PODS)[0] == 200
        self.wait_until(lambda: not self.node.get(PODS)["items"], "the pods to go")


class Pod:
    """Its container runs the puppet, on pipes that no restart of the kubelet cuts."""

    def __init__(self, cluster, name, units, uid=1000, env=None, init_units=None):
        self.cluster, self.name = cluster, name
        self._pipes = SIM_DIR / "pipes" / name
        make = 'rm -rf "$0" && mkdir -p "$0" && cd "$0" && mkfifo -m 666 in out err'
        cluster.sandbox.output("sh", "-c", make, self._pipes)

        def container(name, units, script):
            return {
                "name": name,
                "image": cluster.client_image.name,
                "imagePullPolicy": "Never",
                "command": ["sh", "-c", script, str(self._pipes)],
                "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
                "resources": {"limits": {RESOURCE: units}},
                "securityContext": RESTRICTED | {"runAsUser": uid},
            }

        spec = {
            "automountServiceAccountToken": False,
            "containers": [container("main", units, 'exec puppet <"$0/in" >"$0/out" 2>"$0/err"')],
            "restartPolicy": "Never",
            "runtimeClassName": RUNTIME_CLASS,
            "terminationGracePeriodSeconds": 1,
        }
        if init_units:
            script = r"printf 'open 0\nmemory_info\n' | puppet"
            spec["initContainers"] = [container("first", init_units, script)]
        cluster.node.create(PODS, {"metadata": {"name": name}, "spec": spec})

    def status(self):
        return self.cluster.node.get(f"{PODS}/{self.name}")["status"]

    def await_phase(self, phase):
        self.cluster.wait_until(lambda: self.status()["phase"] == phase, f"{self.name}: {phase}")

    def log(self, container="main"):
        return self.cluster.node.ask("GET", f"{PODS}/{self.name}/log?container={container}")[1]

    def shell(self, script):
        command = ["kubectl", "exec", "--namespace", TEAM, self.name, "--", "sh", "-c", script]
        return self.cluster.sandbox.run(*command)

    def puppet(self):
        """Waits until it runs, and gives it a context."""
        self.await_phase("Running")
        relay = [
            "sh",
            "-c",
            'cd "$0"; exec 3<&0; cat <&3 >in & cat err >&2 & exec cat out',
            self._pipes,
        ]
        self.cluster.puppets.append(Puppet(self.cluster.sandbox, relay))
        return self.cluster.puppets[-1].open()
