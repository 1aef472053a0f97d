"""Our declarations of CUDA and NVML, held against NVIDIA's headers."""

import re
import subprocess

import pytest
from source_tools import (
    CORE_CUDA,
    CUDA,
    CUDA_TYPEDEFS,
    SOURCE,
    cuda_headers,
    header_folder,
    hooks,
    nvml_hooks,
    output_of,
    table_rows,
)

NVML = "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>\n"
FIRST_WITH_PER_THREAD_STREAMS = 7000


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    return cuda_headers(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="module")
def nvml():
    return header_folder("nvidia-nvml-dev", "nvml.h")


def compile_errors(folder, text):
    command = ["cc", "-fsyntax-only", "-w", f"-I{folder}", "-x", "c", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    errors = re.findall(r"error: (.*)", done.stderr)
    assert bool(errors) == bool(done.returncode), done.stderr
    return errors


def members(body):
    """The paths of a struct's members, nested ones included."""
    paths = [[]]
    inner = None
    for text, mark in re.findall(r"([^{};]*)([{};])", body):
        if mark == "{":
            paths.append([])
        elif mark == "}":
            inner = paths.pop()
        elif not text.strip():  # the end of an anonymous union
            paths[-1] += inner
            inner = None
        else:
            for declarator in text.split(","):
                name = re.search(r"(\w+)\s*(\[.*\])?\s*$", declarator)[1]
                paths[-1] += [name] + [f"{name}.{path}" for path in inner or []]
            inner = None
    return paths[0]


def facts(header):
    """An integer expression for each constant, size, offset and kind of number in a header."""
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    found = re.findall(r"^#define (\w+) \(", header, re.M)
    for body in re.findall(r"enum \{(.*?)\}", header, re.S):
        found += re.findall(r"(\w+) =", body)
    found += [f"sizeof({name})" for name in re.findall(r"^\} (\w+);", header, re.M)]
    for body, name in re.findall(r"^typedef struct \{(.*?)^\} (\w+);", header, re.S | re.M):
        for member in members(body):
            place = f"(({name} *)0)->{member}"
            found += [f"offsetof({name}, {member})", f"sizeof({place})"]
            found += [f"_Generic({place}, double: 1, int: 2, long long: 2, default: 0)"]
    return found


def values(prelude, expressions, folder, scratch):
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    text = f"{prelude}#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    output_of("cc", "-w", f"-I{folder}", "-x", "c", "-", "-o", scratch / "values", text=text)
    return output_of(scratch / "values").split()


def type_problems(header, prelude, folder, scratch):
    expressions = facts(header)
    ours = values(header, expressions, SOURCE, scratch)
    theirs = values(prelude, expressions, folder, scratch)
    differing = [each for each, a, b in zip(expressions, ours, theirs, strict=True) if a != b]
    # C allows a typedef to be repeated only if it names the same type.
    one_line_typedefs = re.findall(r"^typedef [^{\n]*;$", header, re.M)
    return differing + compile_errors(folder, prelude + "\n".join(one_line_typedefs))


def same_type(theirs, result, params, label):
    condition = f"__builtin_types_compatible_p({theirs}, {result} (*){params})"
    return f'_Static_assert({condition}, "{label}");\n'


def signature_problems(functions, prelude, folder):
    text = prelude
    for result, symbol, params in functions:
        text += f"#undef {symbol}\n" + same_type(f"__typeof__(&{symbol})", result, params, symbol)
    return compile_errors(folder, text)


def typedef_name(hook):
    if not hook.per_thread:
        return f"PFN_{hook.base}_v{hook.since}"
    return f"PFN_{hook.base}_v{max(hook.since, FIRST_WITH_PER_THREAD_STREAMS)}{hook.symbol[-5:]}"


def version_problems(table, folder):
    """Each row is the ABI of its version, and no later ABI of a hooked name is left out."""
    text = CUDA_TYPEDEFS
    oldest = {}
    for hook in table:
        text += same_type(typedef_name(hook), "CUresult", hook.params, hook.symbol)
        oldest[hook.base] = min(hook.since, oldest.get(hook.base, hook.since))

    listed = {typedef_name(hook) for hook in table}
    pattern = r"\*\s*(PFN_(\w+?)_v(\d+)(?:_pt..)?)\)"
    declared = re.findall(pattern, "".join(path.read_text() for path in folder.glob("*Typedefs.h")))
    assert len(declared) > len(table)
    return compile_errors(folder, text) + [
        f"{name} has no row"
        for name, base, version in declared
        if base in oldest and int(version) >= oldest[base] and name not in listed
    ]


def nvml_functions_that_report_memory(folder):
    """Those that give a card's memory figures or list its processes' memory, in any ABI."""
    declared = re.findall(r"DECLDIR (nvml\w+)\((.*?)\);", (folder / "nvml.h").read_text(), re.S)
    of_memory = re.compile(r"\bnvml(Memory|ProcessInfo|ProcessDetailList)(_v\d+)?_t\b")
    return {name for name, params in declared if of_memory.search(params)}


@pytest.mark.parametrize("name", ["cuda_types.h", "cuda_memory_types.h", "cuda_checkpoint_types.h"])
def test_cuda_types(cuda, tmp_path, name):
    header = (SOURCE / "driver" / name).read_text()
    assert type_problems(header, CUDA, cuda, tmp_path) == []


@pytest.mark.parametrize("name", ["nvml_types.h", "nvml_sensor_types.h"])
def test_nvml_types(nvml, tmp_path, name):
    header = (SOURCE / "driver" / name).read_text()
    assert type_problems(header, NVML, nvml, tmp_path) == []


def test_cuda_signatures(cuda):
    calls = table_rows("driver/hooks.h", "CALLS", "need, symbol, params", ["symbol", "params"])
    fields = ["symbol", "params"]
    calls += table_rows(
        "driver/cuda_checkpoint_types.h", "CHECKPOINT_CALLS", ", ".join(fields), fields
    )
    functions = [("CUresult", hook.symbol, hook.params) for hook in hooks()]
    functions += [("CUresult", symbol, params) for symbol, params in calls]
    assert signature_problems(functions, CUDA, cuda) == []


@pytest.mark.parametrize(
    ("header", "table"),
    [("nvml_types.h", "NVML_CALLS"), ("nvml_sensor_types.h", "NVML_SENSOR_CALLS")],
)
def test_nvml_signatures(nvml, header, table):
    fields = ["result", "symbol", "params"]
    functions = table_rows(f"driver/{header}", table, f"need, {', '.join(fields)}", fields)
    assert functions
    assert signature_problems(functions, NVML, nvml) == []


def test_nvml_hook_signatures(nvml):
    fields = ["symbol", "params"]
    calls = table_rows("driver/nvml_hooks.h", "NVML_HOOK_CALLS", ", ".join(fields), fields)
    functions = [("nvmlReturn_t", symbol, params) for symbol, params in nvml_hooks() + calls]
    assert calls
    assert signature_problems(functions, NVML, nvml) == []


def test_every_nvml_function_that_reports_memory_is_hooked(nvml):
    hooked = {symbol for symbol, _ in nvml_hooks()}
    # The ledger does not know which memory is protected.
    left_alone = {"nvmlDeviceGetConfComputeProtectedMemoryUsage"}
    assert nvml_functions_that_report_memory(nvml) == hooked | left_alone


def test_every_function_that_could_miss_a_partitions_default_stream_is_hooked(cuda):
    text = output_of("cc", "-E", "-P", f"-I{cuda}", "-x", "c", "-", text=CORE_CUDA)
    declared = re.findall(r"CUresult\s+(cu\w+)\s*\(([^;]*)\);", text)
    takers = {
        name
        for name, params in declared
        if name.endswith("_ptds") or re.search(r"\bCUstream \w|CUlaunchConfig", params)
    }
    old_abi = {name for name in takers if re.fullmatch(r"cuMemcpy(.to.|.D)Async", name)}
    # The driver's own default streams give the same answers as their stand-ins.
    answers = ("Device", "Id", "Priority")
    left_alone = {f"cuStreamGet{what}{twin}" for what in answers for twin in ("", "_ptsz")}
    # These are for Direct3D.
    ends = ("Begin", "End")
    left_alone |= {f"cuStream{end}CaptureToCig{twin}" for end in ends for twin in ("", "_ptsz")}
    assert takers - {hook.symbol for hook in hooks()} - old_abi == left_alone


def test_hook_versions(cuda):
    assert version_problems(hooks(), cuda) == []


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("CUDA_ERROR_NOT_READY = 600", "CUDA_ERROR_NOT_READY = 601", "CUDA_ERROR_NOT_READY"),
        ("size_t rowLength, layerHeight;", "size_t layerHeight, rowLength;", "op.ptr.rowLength"),
        ("((CUstream)0x2)", "((CUstream)0x3)", "CU_STREAM_PER_THREAD"),
        ("typedef int CUdevice;", "typedef long CUdevice;", "CUdevice"),
    ],
)
def test_a_wrong_type_is_found(cuda, tmp_path, right, wrong, named):
    header = (SOURCE / "driver" / "cuda_types.h").read_text().replace(right, wrong)
    assert named in " ".join(type_problems(header, CUDA, cuda, tmp_path))


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("MEMORY_TEMP = 82", "MEMORY_TEMP = 83", "NVML_FI_DEV_MEMORY_TEMP"),
        ("double value;", "long long value;", "nvmlGpmMetric_t *)0)->value"),
        ("int temperature;", "unsigned temperature;", "->temperature"),
        ("char busId[32];", "char busId[16];", "sizeof(nvmlPciInfo_t)"),
        ("(1U << 24)", "(2U << 24)", "nvmlTemperature_v1"),
    ],
)
def test_a_wrong_sensor_type_is_found(nvml, tmp_path, right, wrong, named):
    header = (SOURCE / "driver" / "nvml_sensor_types.h").read_text().replace(right, wrong)
    assert named in " ".join(type_problems(header, NVML, nvml, tmp_path))


def test_a_wrong_signature_is_found(cuda):
    (problem,) = signature_problems([("CUresult", "cuInit", "(long flags)")], CUDA, cuda)
    assert "cuInit" in problem


def test_a_wrong_or_missing_version_is_found(cuda):
    late = [hook._replace(since=2010) if hook.symbol == "cuInit" else hook for hook in hooks()]
    assert "PFN_cuInit_v2010" in " ".join(version_problems(late, cuda))
    short = [hook for hook in hooks() if hook.symbol != "cuCtxCreate_v4"]
    assert "PFN_cuCtxCreate_v12050 has no row" in version_problems(short, cuda)
