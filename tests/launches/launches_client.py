"""A CUDA program that evaluates each line of its input, and prints the result as JSON.

Its kernels are real PTX. Each takes one pointer, and returns at once because that is null."""

import ctypes
import json
import os
import sys
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

HEAD = ".version 7.8\n.target sm_{}\n.address_size 64\n"
DYNAMIC_SHARED, LARGE_CLUSTERS = 8, 14
COOPERATIVE, CLUSTER = 2, 4
BINARY_IS_PRESERVED = 1


def entry(name, tuning="", declarations="", body=""):
    return f""".visible .entry {name}(.param .u64 at) {tuning} {{
        .reg .u64 %at; .reg .pred %none; {declarations}
        ld.param.u64 %at, [at]; setp.eq.u64 %none, %at, 0; @%none ret;
        {body} ret; }}\n"""


def heavy(name, registers=186):
    """Volatile loads keep more values alive than it has registers for."""
    loads = [f"ld.volatile.global.f32 %v{i}, [%at+{4 * i}];" for i in range(registers - 6)]
    stores = [f"st.volatile.global.f32 [%at+{4 * i}], %v{i};" for i in range(registers - 6)]
    body = "\n".join(loads + stores[::-1])
    return entry(name, f".maxnreg {registers}", f".reg .f32 %v<{registers}>;", body)


def with_array(name, space, size):
    """An index that is not known keeps the whole array."""
    body = f"""mov.u64 %place, array; add.u64 %place, %place, %at; mov.u32 %word, %tid.x;
        st.{space}.u32 [%place], %word; ld.{space}.u32 %word, [array];
        st.global.u32 [%at], %word;"""
    registers = ".reg .u64 %place; .reg .u32 %word;"
    return entry(name, "", f".{space} .align 4 .b8 array[{size}]; {registers}", body)


KERNELS = {
    "plain": entry("plain"),
    "step_medium": heavy("step_medium"),
    "bounded": entry("bounded", ".maxntid 128, 1, 1"),
    "exact": entry("exact", ".reqntid 64, 2, 1"),
    "tiled": with_array("tiled", "shared", 8192),
    "deep": with_array("deep", "local", 16384),
    "vast": with_array("vast", "local", 400_000),
    "bottomless": with_array("bottomless", "local", 600_000),
    "paired": entry("paired", ".explicitcluster .reqnctapercluster 2, 1, 1"),
    "clustered": entry("clustered", ".explicitcluster"),
    "few": entry("few", ".maxclusterrank 2"),
}


def sides(size):
    return (*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1)


class Attribute(ctypes.Structure):
    _fields_ = (("which", c_uint64), ("value", c_uint * 16))


class Config(ctypes.Structure):
    _fields_ = (
        ("shape", c_uint * 7),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(Attribute)),
        ("count", c_uint),
    )


class Node(ctypes.Structure):
    _fields_ = (
        ("function", c_void_p),
        ("shape", c_uint * 7),
        *((name, c_void_p) for name in ("arguments", "extra", "kernel", "context")),
    )


class AnyNode(ctypes.Structure):
    _fields_ = (("kind", c_int * 4), ("kernel", Node), ("rest", ctypes.c_char * 168))


class DeviceLaunch(ctypes.Structure):
    _fields_ = (
        ("function", c_void_p),
        ("shape", c_uint * 7),
        ("stream", c_void_p),
        ("arguments", c_void_p),
    )


class JuliaDriver:
    """The driver as CUDA.jl reaches it. CUDA_Driver_jll tries the library and closes it, asks
    whether it is loaded, and opens it with Julia's default flags. Each ccall then looks its symbol
    up there."""

    def __init__(self):
        self.libc = libc = ctypes.CDLL(None)
        libc.dlopen.restype = libc.dlsym.restype = c_void_p
        name, flags = b"libcuda.so.1", os.RTLD_LAZY | os.RTLD_DEEPBIND
        libc.dlclose(c_void_p(libc.dlopen(name, flags)))
        libc.dlopen(name, os.RTLD_LAZY | os.RTLD_NOLOAD)
        self.handle = c_void_p(libc.dlopen(name, flags))

    def __getattr__(self, name):
        return ctypes.CFUNCTYPE(c_int)(self.libc.dlsym(self.handle, name.encode()))


def ok(result):
    assert result == 0, result


def made(call, *arguments):
    handle = c_void_p()
    ok(call(byref(handle), *arguments))
    return handle


class Client:
    def __init__(self, options):
        self.by_kernel = "kernels" in options
        self.cu = cu = (
            JuliaDriver() if "julia" in options else ctypes.CDLL("libcuda.so.1", use_errno=True)
        )
        ok(cu.cuInit(0))
        self.context = made(cu.cuDevicePrimaryCtxRetain, 0)
        ok(cu.cuCtxSetCurrent(self.context))
        self.stream = made(cu.cuStreamCreate, 1)
        self.null = c_uint64()
        self.arguments = (c_void_p * 1)(ctypes.addressof(self.null))
        self.handles = {}
        self.graph = self.node = self.executable = None
        self.target = min(90, 10 * self.card(75) + self.card(76))

    def card(self, which):
        value = c_int()
        ok(self.cu.cuDeviceGetAttribute(byref(value), which, 0))
        return value.value

    def load(self, name, text=None, target=None, path=None):
        """Returns the first error. A kernel of no known name is a heavy one."""
        cu, handle, home = self.cu, c_void_p(), c_void_p()
        image = HEAD.format(target or self.target) + (text or KERNELS.get(name) or heavy(name))
        image = image.replace("7.8", "8.7") if target else image
        if self.by_kernel:
            load = cu.cuLibraryLoadFromFile if path else cu.cuLibraryLoadData
            result = load(byref(home), (path or image).encode(), None, None, 0, None, None, 0)
            result = result or cu.cuLibraryGetKernel(byref(handle), home, name.encode())
        else:
            load = cu.cuModuleLoad if path else cu.cuModuleLoadData
            result = load(byref(home), (path or image).encode())
            result = result or cu.cuModuleGetFunction(byref(handle), home, name.encode())
        self.handles[name] = handle
        return result

    def look_up_embedded(self, file, *names):
        """As the runtime does for the images in a shared object. Returns the last one's result."""
        cu, home, library = self.cu, c_void_p(), ctypes.CDLL(file)
        preserved = ((c_int * 1)(BINARY_IS_PRESERVED), (c_void_p * 1)(1), 1)
        for name in names:
            image = byref(ctypes.c_char.in_dll(library, name))
            ok(cu.cuLibraryLoadData(byref(home), image, None, None, 0, *preserved))
        return cu.cuLibraryGetKernel(byref(c_void_p()), home, b"plain")

    def handle(self, name):
        if name not in self.handles:
            ok(self.load(name))
        return self.handles[name]

    def set(self, name, which, value):
        if self.by_kernel:
            return self.cu.cuKernelSetAttribute(which, value, self.handle(name), 0)
        return self.cu.cuFuncSetAttribute(self.handle(name), which, value)

    def launch(self, name, way="kernel", grid=1, block=32, shared=0, **options):
        """Returns the first error on the way to a kernel that has run."""
        shape = (*sides(grid), *sides(block), shared)
        result = getattr(self, f"by_{way}_call")(self.handle(name), shape, **options)
        ok(self.cu.cuStreamSynchronize(self.stream))
        return result

    def by_kernel_call(self, handle, shape, packed=0, default_stream=False):
        data, size = ctypes.create_string_buffer(packed), c_size_t(packed)
        extra = (c_void_p * 5)(1, ctypes.addressof(data), 2, ctypes.addressof(size), 0)
        arguments = (None, extra) if packed else (self.arguments, None)
        stream = None if default_stream else self.stream
        return self.cu.cuLaunchKernel(handle, *map(c_uint, shape), stream, *arguments)

    def by_per_thread_call(self, handle, shape):
        return self.cu.cuLaunchKernel_ptsz(handle, *shape, None, self.arguments, None)

    def by_ex_call(self, handle, shape, cluster=None, cooperative=False):
        wanted = [Attribute(COOPERATIVE, (1,))] * cooperative
        wanted += [Attribute(CLUSTER, sides(cluster))] if cluster else []
        config = Config(shape, self.stream, (Attribute * 2)(*wanted), len(wanted))
        return self.cu.cuLaunchKernelEx(byref(config), handle, self.arguments, None)

    def by_cooperative_call(self, handle, shape):
        return self.cu.cuLaunchCooperativeKernel(handle, *shape, self.stream, self.arguments)

    def by_devices_call(self, handle, shape):
        launch = DeviceLaunch(handle, shape, self.stream, ctypes.addressof(self.arguments))
        return self.cu.cuLaunchCooperativeKernelMultiDevice(byref(launch), 1, 0)

    def by_legacy_call(self, handle, shape, call="cuLaunchGrid"):
        ok(self.cu.cuFuncSetBlockShape(handle, *shape[3:6]))
        ok(self.cu.cuFuncSetSharedSize(handle, shape[6]))
        ok(self.cu.cuParamSetv(handle, 0, byref(self.null), 8))
        ok(self.cu.cuParamSetSize(handle, 8))
        return getattr(self.cu, call)(handle, *shape[:2], self.stream)

    def run(self, graph):
        self.executable = c_void_p()
        result = self.cu.cuGraphInstantiateWithFlags(byref(self.executable), graph, c_uint64())
        return result or self.cu.cuGraphLaunch(self.executable, self.stream)

    def by_capture_call(self, handle, shape):
        graph = c_void_p()
        ok(self.cu.cuStreamBeginCapture_v2(self.stream, 0))
        result = self.by_kernel_call(handle, shape)
        ended = self.cu.cuStreamEndCapture(self.stream, byref(graph))
        return result or ended or self.run(graph)

    def parameters(self, handle, shape):
        function, kernel = (None, handle) if self.by_kernel else (handle, None)
        return Node(function, shape, ctypes.addressof(self.arguments), None, kernel)

    def add(self, parameters, call="cuGraphAddKernelNode_v2"):
        self.graph, self.node = made(self.cu.cuGraphCreate, 0), c_void_p()
        add = getattr(self.cu, call)
        return add(byref(self.node), self.graph, None, c_size_t(), byref(parameters))

    def add_harmless(self):
        ok(self.add(self.parameters(self.handle("plain"), (1, 1, 1, 32, 1, 1, 0))))

    def by_node_call(self, handle, shape, cluster=None, cooperative=False):
        result = self.add(self.parameters(handle, shape))
        if cluster or cooperative:
            which, value = (CLUSTER, sides(cluster)) if cluster else (COOPERATIVE, (1,))
            result = self.cu.cuGraphKernelNodeSetAttribute(self.node, which, (c_uint * 16)(*value))
        return result or self.run(self.graph)

    def by_any_node_call(self, handle, shape):
        parameters = AnyNode(kernel=self.parameters(handle, shape))
        return self.add(parameters, "cuGraphAddNode") or self.run(self.graph)

    def by_child_call(self, handle, shape):
        parent = made(self.cu.cuGraphCreate, 0)
        result = self.add(self.parameters(handle, shape))
        if not result:
            made(self.cu.cuGraphAddChildGraphNode, parent, None, c_size_t(), self.graph)
        return result or self.run(parent)

    def by_changed_node_call(self, handle, shape):
        self.add_harmless()
        parameters = self.parameters(handle, shape)
        result = self.cu.cuGraphKernelNodeSetParams_v2(self.node, byref(parameters))
        return result or self.run(self.graph)

    def by_changed_executable_call(self, handle, shape):
        self.add_harmless()
        ok(self.run(self.graph))
        parameters = self.parameters(handle, shape)
        change = self.cu.cuGraphExecKernelNodeSetParams_v2
        result = change(self.executable, self.node, byref(parameters))
        return result or self.cu.cuGraphLaunch(self.executable, self.stream)

    def update_after_lowering(self, name, first, shared, lowered):
        """Updates a graph with a node that was made while its kernel's size still allowed it."""
        shape = (1, 1, 1, 32, 1, 1, shared)
        ok(self.set(name, DYNAMIC_SHARED, shared))
        ok(self.by_node_call(self.handle(name), (*shape[:6], first)))
        ok(self.cu.cuStreamSynchronize(self.stream))
        ok(self.add(self.parameters(self.handle(name), shape)))
        ok(self.set(name, DYNAMIC_SHARED, lowered))
        return self.cu.cuGraphExecUpdate_v2(self.executable, self.graph, (c_void_p * 3)())

    def context_of_a_spoilt_stream(self):
        plain = self.handle("plain")
        ok(self.cu.cuStreamBeginCapture_v2(self.stream, 0))
        self.by_kernel_call(plain, (0, 1, 1, 32, 1, 1, 0))
        result = self.cu.cuStreamGetCtx(self.stream, byref(c_void_p()))
        self.cu.cuStreamEndCapture(self.stream, byref(c_void_p()))
        return result

    def fail_beside_a_capture(self):
        """With no context current, and errno set. Returns all that the failure could disturb."""
        cu, other, graph = self.cu, made(self.cu.cuStreamCreate, 1), c_void_p()
        plain, failing = self.handle("plain"), self.handle("step_medium")
        ok(cu.cuStreamBeginCapture_v2(other, 0))
        ok(cu.cuLaunchKernel(plain, 1, 1, 1, 32, 1, 1, 0, other, self.arguments, None))
        ok(cu.cuCtxSetCurrent(None))
        result = self.by_kernel_call(failing, (1, 1, 1, 300, 1, 1, 0))
        current, mode, nodes = made(cu.cuCtxGetCurrent).value, c_int(0), c_size_t()
        ok(cu.cuCtxSetCurrent(self.context))
        ok(cu.cuThreadExchangeStreamCaptureMode(byref(mode)))
        ok(cu.cuStreamEndCapture(other, byref(graph)))
        ok(cu.cuGraphGetNodes(graph, None, byref(nodes)))
        return {"result": result, "context": current, "mode": mode.value, "nodes": nodes.value}

    def errno_after_failure(self, number):
        handle = self.handle("step_medium")
        ctypes.set_errno(number)
        return self.by_kernel_call(handle, (1, 1, 1, 300, 1, 1, 0)), ctypes.get_errno()

    def take_from_own_pool(self, *sizes):
        """As CUDA.jl allocates. It frees the last, and returns what the pool reserves and uses."""
        cu, keep_all, figures = self.cu, c_uint64(2**64 - 1), []
        pool = made(cu.cuMemPoolCreate, (c_uint * 22)(1, 0, 1, 0))
        ok(cu.cuDeviceSetMemPool(0, pool))
        ok(cu.cuMemPoolSetAttribute(pool, 4, byref(keep_all)))
        for size in sizes:
            address = made(cu.cuMemAllocFromPoolAsync, c_size_t(size), pool, self.stream)
        ok(cu.cuMemFreeAsync(address, self.stream))
        ok(cu.cuStreamSynchronize(self.stream))
        for which in (5, 7):
            figures.append(made(lambda out, a=which: cu.cuMemPoolGetAttribute(pool, a, out)).value)
        return figures


def main():
    client = Client(sys.argv[1:])
    names = {name: getattr(client, name) for name in dir(client)}
    for line in sys.stdin:
        print(json.dumps(eval(line, globals() | names | {"client": client})), flush=True)


if __name__ == "__main__":
    main()
