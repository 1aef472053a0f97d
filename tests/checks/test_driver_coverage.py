"""Every function of NVIDIA's headers that allocates, launches or copies is hooked or exempt."""

import ast
import ctypes
import os
import re
from pathlib import Path

import pytest
from source_tools import (
    CUDA,
    CUDA_TYPEDEFS,
    SOURCE,
    cuda_headers,
    hooks,
    output_of,
    table_rows,
)


def text_rows(table, fields):
    """The rows of a table of hooks_exempt.h, with each C string joined."""
    rows = table_rows("driver/hooks_exempt.h", table, ", ".join(fields), fields)
    return [[ast.literal_eval(f) if f.startswith('"') else f for f in row] for row in rows]


def base_of(symbol):
    return symbol.split("_")[0]


def parameter_types(params):
    """As "CUstream" or "const void*", without names and array bounds."""
    bare = [re.sub(r"(?<=[\s*])\w+\s*$|\[.*\]", "", each.strip()) for each in params.split(",")]
    return [re.sub(r"\s*\*\s*", "*", each).strip() for each in bare]


def preprocessed(folder, text):
    return output_of("cc", "-E", "-P", f"-I{folder}", "-x", "c", "-", text=text)


def declared_in(text):
    return dict(re.findall(r"\bCUresult\s+(cu\w+)\s*\(([^;]*)\)\s*;", text))


class Rules:
    """The product's own judgement of names, and the kinds' parameter types."""

    def __init__(self, scratch):
        sources = [SOURCE / "driver" / name for name in ("coverage.c", "driver.c")]
        output_of("cc", "-shared", "-fPIC", f"-I{SOURCE}", *sources, "-o", scratch / "rules.so")
        self._library = ctypes.CDLL(scratch / "rules.so")
        self.types = [types for _, _, types in text_rows("KINDS", ["kind", "words", "types"])]
        self.exemptions = text_rows("EXEMPTIONS", ["reason", "names"])
        self.hooked = {hook.symbol for hook in hooks()}

    def says(self, question, symbol):
        function = getattr(self._library, f"coverage_{question}")
        function.restype = ctypes.c_bool
        return function(symbol.encode())

    def needed(self, declared):
        return {
            name
            for name, params in declared.items()
            if self.says("is_needed", name)
            or any(re.search(kind, each) for kind in self.types for each in parameter_types(params))
        }

    def gaps(self, declared):
        unhooked = self.needed(declared) - self.hooked
        return sorted(name for name in unhooked if not self.says("is_exempt", name))

    def stale(self, names, declared):
        """Those of the names that excuse nothing, or are there twice."""
        unhooked = self.needed(declared) - self.hooked
        hooked_bases = set(map(base_of, self.hooked))
        wanted = {name if base_of(name) in hooked_bases else base_of(name) for name in unhooked}
        return sorted({name for name in names if name not in wanted or names.count(name) > 1})


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    return cuda_headers(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    return Rules(tmp_path_factory.mktemp("rules"))


@pytest.fixture(scope="module")
def declared(cuda):
    return declared_in(preprocessed(cuda, CUDA))


@pytest.fixture(scope="module")
def exempt(rules):
    return [name for _, names in rules.exemptions for name in names.split(" ")]


def test_the_headers_are_read_whole(rules, declared):
    old = {"cuMemAlloc", "cuGLCtxCreate", "cuVDPAUCtxCreate"}
    interop = {"cuGLMapBufferObject_v2_ptds", "cuEGLStreamProducerPresentFrame"}
    assert rules.hooked | old | interop <= declared.keys()


def test_each_function_that_allocates_launches_or_copies_is_hooked_or_exempt(rules, declared):
    assert rules.gaps(declared) == []


def test_so_is_each_that_only_cu_get_proc_address_gives(rules, cuda):
    """test_declarations.py holds the versions of hooked functions against the same types."""
    pattern = r"\*\s*PFN_(cu\w+?)_v(\d+)(?:_pt..)?\)\s*\(([^;]*)\)\s*;"
    typedefs = re.findall(pattern, preprocessed(cuda, CUDA_TYPEDEFS))
    hooked_bases = set(map(base_of, rules.hooked))
    others = {f"{base}_v{v}": params for base, v, params in typedefs if base not in hooked_bases}
    assert {"cuMemHostAlloc_v2020", "cuGraphicsGLRegisterBuffer_v3000"} <= others.keys()
    assert rules.gaps(others) == []


def test_no_exemption_is_stale_or_lacks_its_reason(rules, declared, exempt):
    assert rules.stale(exempt, declared) == []
    assert [names for reason, names in rules.exemptions if len(reason.split()) < 4] == []


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("cuMemAllocNear", "unsigned long long *address, size_t bytes"),
        ("cuLaunchSoon", "void *what"),
        ("cuMemcpySideways", "void *to, const void *from"),
        ("cuTensorReduce_ptsz", "void"),
        ("cuMemAlloc_v3", "void"),
        ("cuStreamQuery_v2_ptsz", "void"),
        ("cuMemGetInfo_v3", "size_t *bytes"),
        ("cuMemObtain", "CUdeviceptr* address, size_t bytes"),
        ("cuLibraryGetTable", "void **table"),
        ("cuTensorReduce", "int how, CUstream hStream"),
        ("cuKernelRun", "const CUlaunchConfig *config"),
        ("cuMemMove", "CUdeviceptr to, CUdeviceptr from"),
        ("cuMemTranspose", "const CUDA_MEMCPY3D *copy"),
    ],
)
def test_a_new_function_is_found(rules, cuda, name, params):
    text = preprocessed(cuda, f"#include <cuda.h>\nCUresult CUDAAPI {name}({params});\n")
    assert rules.gaps({name: declared_in(text)[name]}) == [name]


def test_a_new_function_of_no_kind_is_passed_over(rules):
    harmless = ["cuDeviceGetColour", "cuMemGetAllocationAge", "cudbgLaunch", "cuLoaded", "cu", ""]
    assert rules.gaps(dict.fromkeys(harmless, "int *value, CUdevice dev")) == []


def test_the_kinds_would_find_each_hook_of_work_or_memory_by_its_types_or_words(rules, declared):
    """Under another name, so that being a variant of a hook does not count."""
    fields = ["kind", "symbol"]
    rows = table_rows("driver/hooks.h", "HOOKS", "kind, symbol, ...", fields)
    takers = [symbol for kind, symbol in rows if kind in ("LAUNCH", "INTAKE", "STREAM_CALL")]
    takers += [symbol for _, symbol in rows if re.match("cuMem(Alloc|Create|cpy|set)", symbol)]
    renamed = {f"cuNew{symbol[2:]}": declared[symbol] for symbol in takers}
    assert len(renamed) > 100
    assert rules.gaps(renamed) == sorted(renamed)


@pytest.mark.parametrize(
    "name", ["cuNoSuchAlloc", "cuLaunchKernel", "cuDeviceGetCount", "cuMemHostAlloc"]
)
def test_a_stale_exemption_is_found(rules, declared, exempt, name):
    assert rules.stale([*exempt, name], declared) == [name]


def test_the_doctor_would_not_warn_of_a_driver_that_exports_the_headers(rules, declared):
    assert [name for name in declared if rules.says("gap", name)] == []


def test_the_doctor_would_not_warn_of_a_given_driver(rules):
    path = Path(os.environ.get("DRIVER_LIBRARY", "/usr/local/cuda-13.0/lib64/stubs/libcuda.so"))
    if not path.exists():
        pytest.skip(f"{path} is missing; DRIVER_LIBRARY names a libcuda.so to check")
    names = output_of("nm", "-D", "--defined-only", path).split()[2::3]
    assert "cuInit" in names
    assert [name for name in names if rules.says("gap", name)] == []
