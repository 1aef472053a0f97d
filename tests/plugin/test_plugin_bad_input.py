"""Bad flags, and clients that are no well-behaved kubelet."""

import contextlib
import re
import socket
import struct
from pathlib import Path

import pytest
from plugin_support import PATIENCE_S, eventually, grpc, kubelet, refusal, share_of

SERVICE = "/v1beta1.DevicePlugin/"
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS, GOAWAY = 0, 1, 4, 7
END_STREAM, END_HEADERS = 1, 4
GRPC_STATUS = bytes.fromhex("9acac8b21234da8f")  # that name, in HPACK's Huffman code


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def headers(stream, method, verb="POST", content="application/grpc"):
    fields = {":method": verb, ":scheme": "http", ":path": SERVICE + method, ":authority": "x"}
    block = b"".join(
        bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
        for name, value in (fields | {"content-type": content}).items()
    )
    return frame(HEADERS, END_HEADERS, stream, block)


def prefix(length, flag=0):
    return struct.pack(">BI", flag, length)


OPENING = PREFACE + frame(SETTINGS, 0, 0)


class Raw:
    """Speaks HTTP/2 by hand, to send what grpcio would not."""

    def __init__(self, node, opening=OPENING):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(str(node.endpoint.path))
        self.send(opening)

    def send(self, data):
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(data)

    def frames(self):
        with contextlib.suppress(ConnectionError), self.socket.makefile("rb", 0) as stream:
            while head := stream.read(9):
                length = int.from_bytes(head[:3], "big")
                payload = b""
                while len(payload) < length:
                    payload += stream.read(length - len(payload))
                yield head[3], head[4], payload

    def status(self):
        """Of the first call that ends. One or two digits are never Huffman-coded."""
        block = next(
            p for kind, flags, p in self.frames() if kind == HEADERS and flags & END_STREAM
        )
        value = block.partition(GRPC_STATUS)[2]
        return int(value[1 : 1 + value[0]])

    def close(self):
        self.socket.close()


def assert_it_serves(node):
    [ids] = node.cards.values()
    assert share_of(node.endpoint.allocate(ids[:20]))["memory"]
    assert not node.endpoint.watch.done()


def test_bad_calls_get_their_status(node):
    node.start()
    channel = node.endpoint.channel
    allocate = channel.unary_unary(SERVICE + "Allocate")
    cases = [
        (channel.unary_unary(SERVICE + "Nope"), b"", {}, "UNIMPLEMENTED", "/Nope'"),
        (allocate, b"\x0a\x7fshort", {}, "INTERNAL", "not valid protobuf"),
        (allocate, b"\xff" * 64, {}, "INTERNAL", "not valid protobuf"),
        (allocate, bytes(8 << 20), {}, "RESOURCE_EXHAUSTED", "the limit is 1048576"),
        (allocate, b"\x0a\x00" * 500_000, {}, "RESOURCE_EXHAUSTED", "too much memory"),
        (allocate, b"\x0a\x00" * 17, {}, "INVALID_ARGUMENT", "17 containers"),
        (allocate, bytes(999), {"compression": grpc.Compression.Gzip}, "UNIMPLEMENTED", "compres"),
        (channel.stream_unary(SERVICE + "Allocate"), iter([]), {}, "INTERNAL", "missing"),
        (channel.stream_unary(SERVICE + "Allocate"), iter([b""] * 2), {}, "INTERNAL", "not one"),
    ]
    for stub, request, options, status, reason in cases:
        code, text = refusal(stub, request, timeout=PATIENCE_S, **options)
        assert code == status and reason in text
    assert_it_serves(node)


def test_the_largest_request(node):
    node.start()
    options = node.endpoint.channel.unary_unary(SERVICE + "GetDevicePluginOptions")
    largest = b"\x7a\xfc\xff\x3f".ljust(1 << 20, b"x")  # one field that it does not know
    assert options(largest, timeout=PATIENCE_S) == node.endpoint.options.SerializeToString()
    code, text = refusal(options, largest + b"x", timeout=PATIENCE_S)
    assert code == "RESOURCE_EXHAUSTED" and "has 1048577 bytes" in text


def test_fields_of_a_later_kubelet_are_passed_over(node):
    node.start()
    options = node.endpoint.channel.unary_unary(SERVICE + "GetDevicePluginOptions")
    assert options(b"\x7a\x03new") == node.endpoint.options.SerializeToString()


def test_bad_frames_get_an_error(node):
    node.start()
    cases = [
        (headers(1, "Allocate") + frame(DATA, END_STREAM, 1, prefix(9) + b"cut"), 13),
        (headers(1, "Allocate") + frame(DATA, 0, 1, prefix(0, flag=7)), 13),
        (headers(1, "Allocate") + frame(DATA, 0, 1, prefix(2**32 - 1)), 8),
        (headers(1, "Allocate", verb="GET"), 13),
        (headers(1, "Allocate", content="text/plain"), 13),
        (headers(1, "Allocate") + frame(DATA, 0, 1, prefix(9)), 4),
    ]
    for request, status in cases:
        with contextlib.closing(Raw(node)) as client:
            client.send(request)
            assert client.status() == status
    with contextlib.closing(Raw(node, b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")) as client:
        assert {kind for kind, _, _ in client.frames()} <= {SETTINGS, GOAWAY}
    with contextlib.closing(Raw(node)) as client:
        client.send(frame(HEADERS, END_HEADERS, 1, b"\xff" * 40))
        assert [kind for kind, _, _ in client.frames()][-1] == GOAWAY
    assert_it_serves(node)


def test_clients_that_stall_or_vanish_take_bounded_room(node):
    node.start("--unit=40M")
    proc = Path(f"/proc/{node.process.pid}")
    descriptors = len(list((proc / "fd").iterdir()))
    streams = range(1, 41, 2)
    watches = [headers(n, "ListAndWatch") + frame(DATA, END_STREAM, n, prefix(0)) for n in streams]
    opening = [headers(n, "Allocate") + frame(DATA, 0, n, prefix(1 << 20)) for n in streams[:8]]
    uploads = opening + [frame(DATA, 0, n, bytes(1 << 14)) for n in streams[:8]] * 60
    clients = []
    for frames in [[]] * 40 + [uploads] * 4 + [watches] * 6:
        clients.append(Raw(node))
        clients[-1].send(b"".join(frames))

    newcomer = kubelet.Endpoint(node.endpoint.path, None)
    assert len(newcomer.next_list()) > 2000
    newcomer.channel.close()
    assert_it_serves(node)
    assert len(list((proc / "fd").iterdir())) <= descriptors + 20
    if not node.machine.sanitizer:
        assert int(re.search(r"VmHWM:\s+(\d+)", (proc / "status").read_text())[1]) < 20 << 10
    for client in clients:
        client.close()
    eventually(lambda: len(list((proc / "fd").iterdir())) <= descriptors)
    assert_it_serves(node)


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--unit=8", "--unit '8' is ambiguous"),
        ("--unit=10%", "is a share of a card"),
        ("--unit=0", "--unit '0'"),
        ("--unit=1M", "raise --unit"),
        ("--unit=100G", "hold no share"),
        ("--resource=gpu-memory", "such as tranche.dev/gpu-memory"),
        ("--resource=a.b/c/../d", "such as tranche.dev/gpu-memory"),
        ("--resource=node.kubernetes.io/gpu", "a domain that Kubernetes keeps"),
        ("--cdi-kind=gpu", "such as nvidia.com/gpu"),
        ("--device-list-strategy=envvar,", "is not a list of envvar"),
        ("--placement=tight", "neither pack nor spread"),
        ("--ignore-xids=13,x", "is not a list of XIDs"),
        ("--gpu=0,7", "must name one GPU"),
        ("--state-dir=state", "not an absolute path"),
        ("--units=1G", "did you mean --unit?"),
        ("now", "takes no arguments"),
    ],
)
def test_a_bad_flag_is_refused_before_a_socket_is_made(bare_node, flag, reason):
    bare_node.kubelet.plugin_dir.mkdir()
    result = bare_node.machine.run(*bare_node.command(flag))
    assert result.returncode == 125
    assert reason in result.stderr and "no limit" not in result.stderr
    assert not list(bare_node.kubelet.plugin_dir.iterdir())


def test_a_node_with_no_gpu_is_refused(bare_node):
    result = bare_node.machine.run(*bare_node.command(), env={"TRANCHE_SIM_GPUS": 0})
    assert (result.returncode, result.stderr) == (125, "tranche: there is no GPU to offer\n")
