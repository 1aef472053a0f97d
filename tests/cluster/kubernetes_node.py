"""A whole Kubernetes of one node, in a sandbox."""

import http.client
import json
import secrets
import socket
from pathlib import Path

import pytest
from cluster_image import require_containers
from cluster_support import PATH, require
from sandbox_init import ADDRESS, BUILD, CGROUPS, HOST_NAME, SIM_DIR

PROGRAMS = "etcd kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl helm"
HOME = Path("/run/kubernetes")
KUBECONFIG = HOME / "kubeconfig"
CNI_PLUGINS = "/usr/lib/cni"
# It gives a container the simulated cards, as NVIDIA's runtime gives the real ones.
RUNTIME_CLASS = "simulated"
CONTROLLERS = "daemonset,endpoint,endpointslice,garbagecollector,serviceaccount"

# The kubelet would set these for the whole machine.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}

CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{home}/cni" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{runtime}]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{home}/spec.json"
"""

KUBELET = {
    "kind": "KubeletConfiguration",
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "address": "127.0.0.1",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "evictionHard": {"memory.available": "1Mi"},
    "failCgroupV1": False,
    "failSwapOn": False,
    "imageGCHighThresholdPercent": 100,
    "makeIPTablesUtilChains": False,
    "nodeStatusUpdateFrequency": "1s",
    "oomScoreAdj": 0,
    "volumePluginDir": f"{HOME}/volume-plugins",
}


def missing_controllers(sandbox):
    if sandbox.exists(CGROUPS / "cgroup.controllers"):
        return {"cpu", "memory", "pids"} - set(sandbox.read(CGROUPS / "cgroup.controllers").split())
    return {"cpu", "cpuacct", "cpuset", "memory", "pids"} - set(
        sandbox.output("ls", CGROUPS).split()
    )


def require_kubernetes(build, sandbox, image):
    require("containerd", "ctr", "runc", "openssl", f"{CNI_PLUGINS}/bridge")
    if not all((build / "kubernetes" / "bin" / name).exists() for name in PROGRAMS.split()):
        pytest.skip(
            "needs Kubernetes, etcd and Helm: `make test-cluster` has micromamba fetch them"
        )
    if missing := missing_controllers(sandbox):
        pytest.skip(f"the kubelet needs the cgroup controllers {', '.join(sorted(missing))}")
    sandbox.require("the kubelet its log", "sh", "-c", "true </dev/kmsg")
    sandbox.require("the kubelet its settings", "ls", *(f"/proc/sys/{name}" for name in SYSCTLS))
    pair = "ip link add probe0 type veth peer name probe1 && ip link delete probe0"
    sandbox.require("pods a network", "sh", "-c", pair)
    require_containers(sandbox, image, "--runtime=runc")


def flags(**values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


class Node:
    """The first image is also the pods' pause image."""

    def __init__(self, sandbox, images):
        self.sandbox = sandbox
        sandbox.env |= {"PATH": f"{BUILD}/kubernetes/bin:{PATH}", "KUBECONFIG": KUBECONFIG}
        self._start_api_server()
        self._start_runtime(images)
        proxy = f"--unix-socket={sandbox.scratch}/api"
        sandbox.wait_until(self._api_is_ready, "the API server", 180)
        sandbox.daemon("proxy", "kubectl", "proxy", proxy)
        client = flags(kubeconfig=KUBECONFIG, leader_elect="false", secure_port=0)
        sandbox.daemon("scheduler", "kube-scheduler", *client)
        sandbox.daemon("manager", "kube-controller-manager", *client, "--controllers", CONTROLLERS)
        for name, value in SYSCTLS.items():
            sandbox.cover(f"/proc/sys/{name}", f"{value}\n")
        self._write("kubelet.json", KUBELET)
        self.start_kubelet()
        sandbox.wait_until(self._is_ready, "the node", 180)
        runtime = {"metadata": {"name": RUNTIME_CLASS}, "handler": RUNTIME_CLASS}
        self.create("/apis/node.k8s.io/v1/runtimeclasses", runtime)

    def _write(self, name, content):
        self.sandbox.write(HOME / name, json.dumps(content))

    def _start_api_server(self):
        box, token, key = self.sandbox, secrets.token_hex(16), HOME / "accounts.key"
        store = "http://127.0.0.1:2379"
        box.write(HOME / "tokens.csv", f"{token},tester,1,system:masters\n", 0o600)
        box.output("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", key)
        urls = flags(listen_client_urls=store, advertise_client_urls=store)
        box.daemon("etcd", "etcd", f"--data-dir={HOME}/etcd", *urls)
        options = flags(
            advertise_address=ADDRESS,
            authorization_mode="RBAC",
            bind_address="127.0.0.1",
            cert_dir=HOME,
            disable_admission_plugins="TaintNodesByCondition",
            endpoint_reconciler_type="none",
            etcd_servers=store,
            service_account_issuer="tests",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="198.51.100.0/24",
            token_auth_file=HOME / "tokens.csv",
        )
        box.daemon("apiserver", "kube-apiserver", *options)
        server = {"server": "https://127.0.0.1:6443", "certificate-authority": "apiserver.crt"}
        config = {
            "kind": "Config",
            "apiVersion": "v1",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        box.write(KUBECONFIG, json.dumps(config), 0o600)

    def _start_runtime(self, images):
        box = self.sandbox
        addresses = {"type": "host-local", "subnet": f"{ADDRESS.rpartition('.')[0]}.0/24"}
        bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
        self._write("cni/1.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
        settings = CONTAINERD.format(
            pause=images[0].name, plugins=CNI_PLUGINS, home=HOME, runtime=RUNTIME_CLASS
        )
        box.write(HOME / "containerd.toml", settings)
        spec = json.loads(box.output("ctr", "oci", "spec"))
        cards = {"source": str(SIM_DIR), "destination": str(SIM_DIR)}
        spec["mounts"].append(cards | {"type": "bind", "options": ["rbind", "rw"]})
        self._write("spec.json", spec)
        box.daemon("containerd", "containerd", f"--config={HOME}/containerd.toml")
        box.wait_until(lambda: box.run("ctr", "version").returncode == 0, "containerd")
        for image in images:
            self.load(image)

    def load(self, image):
        with image.archive.open() as archive:
            self.sandbox.output("ctr", "--namespace=k8s.io", "images", "import", "-", stdin=archive)

    def start_kubelet(self):
        options = flags(config=HOME / "kubelet.json", kubeconfig=KUBECONFIG, node_ip=ADDRESS)
        self.kubelet = self.sandbox.daemon("kubelet", "kubelet", *options)

    def _api_is_ready(self):
        return self.sandbox.run("kubectl", "get", "--raw=/readyz").returncode == 0

    def _is_ready(self):
        try:
            conditions = self.status().get("conditions", [])
        except (FileNotFoundError, ConnectionRefusedError):
            return False
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    def ask(self, method, path, body=None):
        """The API's status and text. This costs far less than a kubectl for each look."""
        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(60)
            connection.sock.connect(str(self.sandbox.scratch / "api"))
            text = body and json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def get(self, path):
        """An object, which is empty if there is none."""
        status, text = self.ask("GET", path)
        assert status in (200, 404), text
        return json.loads(text) if status == 200 else {}

    def create(self, path, body):
        status, text = self.ask("POST", path, body)
        assert status == 201, text

    def status(self):
        return self.get(f"/api/v1/nodes/{HOST_NAME}").get("status", {})
