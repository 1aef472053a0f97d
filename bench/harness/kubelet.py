"""A stand-in for the kubelet's two sockets, on grpcio and protobuf, which share no code with ours.

The messages are declared here under Kubernetes' own names, apart from the program's declarations.
"""

import queue
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

RESOURCE = "tranche.dev/gpu-memory"
PATIENCE_S = 30

# Fields are numbered from 1, in order; * marks a repeated one.
_MESSAGES = {
    "Empty": "",
    "Entry": "string key, string value",
    "DevicePluginOptions": "bool pre_start_required, bool get_preferred_allocation_available",
    "RegisterRequest": "string version, string endpoint, string resource_name, "
    "DevicePluginOptions options",
    "Device": "string ID, string health",
    "ListAndWatchResponse": "*Device devices",
    "DeviceIds": "*string devices_ids",
    "AllocateRequest": "*DeviceIds container_requests",
    "ContainerPreference": "*string available_deviceIDs, *string must_include_deviceIDs, "
    "int32 allocation_size",
    "PreferredAllocationRequest": "*ContainerPreference container_requests",
    "PreferredAllocationResponse": "*DeviceIds container_responses",
    "Mount": "string container_path, string host_path, bool read_only",
    "DeviceSpec": "string container_path, string host_path, string permissions",
    "CDIDevice": "string name",
    "ContainerAllocateResponse": "*Entry envs, *Mount mounts, *DeviceSpec devices, "
    "*Entry annotations, *CDIDevice cdi_devices",
    "AllocateResponse": "*ContainerAllocateResponse container_responses",
    "ContainerDevices": "string resource_name, *string device_ids",
    "ContainerResources": "string name, *ContainerDevices devices, *int64 cpu_ids",
    "PodResources": "string name, string namespace, *ContainerResources containers",
    "ListPodResourcesResponse": "*PodResources pod_resources",
}
_METHODS = {
    "GetDevicePluginOptions": ("Empty", "DevicePluginOptions"),
    "GetPreferredAllocation": ("PreferredAllocationRequest", "PreferredAllocationResponse"),
    "Allocate": ("AllocateRequest", "AllocateResponse"),
    "PreStartContainer": ("DeviceIds", "Empty"),
}


def _declare() -> dict[str, Any]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="kubelet", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (many, kind, key) in enumerate(re.findall(r"(\*?)(\w+) (\w+)", fields), 1):
            label = kinds.LABEL_REPEATED if many else kinds.LABEL_OPTIONAL
            field = message.field.add(name=key, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {n: message_factory.GetMessageClass(pool.FindMessageTypeByName(n)) for n in _MESSAGES}


TYPES = _declare()


def serve(path: Path, service: str, method: str, answer: Callable[[bytes, Any], bytes]) -> Any:
    """A started server of one method, which takes and gives messages as bytes."""
    path.parent.mkdir(exist_ok=True)
    handlers = {method: grpc.unary_unary_rpc_method_handler(answer)}
    generic = grpc.method_handlers_generic_handler(service, handlers)
    server = grpc.server(ThreadPoolExecutor(2), [generic])
    server.add_insecure_port(f"unix:{path}")
    server.start()
    return server


class Endpoint:
    """The kubelet's connection to a plugin."""

    def __init__(self, path: Path, registration: Any) -> None:
        self.path = path
        self.registration = registration
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        self.channel = grpc.insecure_channel(f"unix:{path}", own_connection)
        self.options = self.call("GetDevicePluginOptions")
        self.watch = self.channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b"")

    def call(self, method: str, **fields: Any) -> Any:
        request, response = (TYPES[name] for name in _METHODS[method])
        stub = self.channel.unary_unary(f"/v1beta1.DevicePlugin/{method}")
        return response.FromString(stub(request(**fields).SerializeToString(), timeout=PATIENCE_S))

    def next_list(self) -> dict[str, str]:
        """Each device's health, from the next message of the watch."""
        devices = TYPES["ListAndWatchResponse"].FromString(next(self.watch)).devices
        return {device.ID: device.health for device in devices}

    def prefer(self, free: Sequence[str], count: int, required: Sequence[str] = ()) -> list[str]:
        wish = {
            "available_deviceIDs": [*free, *required],
            "must_include_deviceIDs": required,
            "allocation_size": count,
        }
        [choice] = self.call(
            "GetPreferredAllocation", container_requests=[wish]
        ).container_responses
        return list(choice.devices_ids)

    def allocate(self, ids: Sequence[str]) -> Any:
        [grant] = self.call(
            "Allocate", container_requests=[{"devices_ids": ids}]
        ).container_responses
        return grant


class Kubelet:
    def __init__(self, root: Path) -> None:
        self.plugin_dir = root / "plugins"
        self.pods_socket = root / "pods" / "kubelet.sock"
        self.flags = [
            f"--plugin-dir={self.plugin_dir}",
            f"--pod-resources-socket={self.pods_socket}",
        ]
        self.pods: dict[str, list[Sequence[str]]] = {}  # each container's ids, by a pod's name
        self.refusal = ""  # of registrations
        self.listing: Callable[[], bytes] = self._list_pods
        self._endpoints: queue.Queue[Endpoint] = queue.Queue()
        self._opened: list[Endpoint] = []
        self._servers: list[Any] = []
        self._lists = threading.Semaphore(0)

    def start(self) -> None:
        for stale in self.plugin_dir.glob("*.sock"):
            stale.unlink()
        self._servers = [
            serve(self.pods_socket, "v1.PodResourcesLister", "List", self._list),
            serve(self.plugin_dir / "kubelet.sock", "v1beta1.Registration", "Register", self._join),
        ]

    def stop(self) -> None:
        for server in self._servers:
            server.stop(None).wait()
        for endpoint in self._opened:
            endpoint.channel.close()

    def next_endpoint(self) -> Endpoint:
        return self._endpoints.get(timeout=PATIENCE_S)

    def await_lists(self, count: int) -> None:
        """Returns once that many more lists have been asked for and worked through."""
        while self._lists.acquire(blocking=False):
            pass
        for _ in range(count + 1):
            if not self._lists.acquire(timeout=PATIENCE_S):
                raise TimeoutError("the plugin does not ask for the pods")

    def _join(self, request: bytes, context: Any) -> bytes:
        """As the real one does, it calls the plugin before it answers."""
        if self.refusal:
            context.abort(grpc.StatusCode.UNKNOWN, self.refusal)
        registration = TYPES["RegisterRequest"].FromString(request)
        endpoint = Endpoint(self.plugin_dir / registration.endpoint, registration)
        self._opened.append(endpoint)
        self._endpoints.put(endpoint)
        return b""

    def _list(self, request: bytes, context: Any) -> bytes:
        self._lists.release()
        return self.listing()

    def _list_pods(self) -> bytes:
        def containers(holdings: list[Sequence[str]]) -> Iterator[dict[str, Any]]:
            for number, ids in enumerate(holdings):
                devices = [{"resource_name": RESOURCE, "device_ids": [one]} for one in ids]
                devices.append({"resource_name": "example.com/nic", "device_ids": ["eth1"]})
                yield {"name": f"c{number}", "devices": devices, "cpu_ids": [2, 3]}

        pods = [
            {"name": name, "namespace": "lab", "containers": list(containers(holdings))}
            for name, holdings in dict(self.pods).items()
        ]
        return bytes(TYPES["ListPodResourcesResponse"](pod_resources=pods).SerializeToString())
