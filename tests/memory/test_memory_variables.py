"""Large variables are refused before the driver takes them, whichever call would load them."""

import struct

import pytest
from memory_support import NVML_MODES, OUT, Program, RefusedError, image, with_table
from tenant_support import GIB, MIB, assert_one_line

TOO_LARGE, FITS_ONCE = 4 * GIB, 1000 * MIB
DYNAMIC_SHARED_BYTES = 8
NO_PARAMETERS = ".visible .entry bare() { ret; }"


def code(size):
    return with_table(size) + NO_PARAMETERS


def kernel_params(function=0, kernel=0):
    """The first version is the start of this."""
    return struct.pack("Q7I4x4Q", function, 1, 1, 1, 1, 1, 1, 0, 0, 0, kernel, 0)


def node_params(**which):
    return (bytes(16) + kernel_params(**which)).ljust(256, b"\0")


def adding(name, params, field, *edges):
    def use(program, kernel):
        graph = program.make("cuGraphCreate", 0)
        program.make(name, graph, 0, *edges, 0, params(**{field: kernel}))

    return use


def setting(name, params, field, in_executable=False):
    def use(program, kernel):
        graph = program.make("cuGraphCreate", 0)
        small = kernel_params(program.function(NO_PARAMETERS, "bare"))
        node = program.make("cuGraphAddKernelNode_v2", graph, 0, 0, small)
        executable = [program.instantiate(graph)] if in_executable else []
        program.must(name, *executable, node, params(**{field: kernel}))

    return use


def set_attribute(program, kernel):
    program.must("cuKernelSetAttribute", DYNAMIC_SHARED_BYTES, 1024, kernel, 0)


USES = {
    "launch": Program.run,
    "captured-launch": lambda program, kernel: program.capture(lambda: program.run(kernel)),
    "function": lambda program, kernel: program.make("cuKernelGetFunction", kernel),
    "attribute": set_attribute,
    "add-kernel": adding("cuGraphAddKernelNode", kernel_params, "function"),
    "add-kernel-v2": adding("cuGraphAddKernelNode_v2", kernel_params, "kernel"),
    "add-node": adding("cuGraphAddNode", node_params, "kernel"),
    "add-node-as-function": adding("cuGraphAddNode", node_params, "function"),
    "add-node-v2": adding("cuGraphAddNode_v2", node_params, "kernel", 0),
    "set-kernel": setting("cuGraphKernelNodeSetParams", kernel_params, "function"),
    "set-kernel-v2": setting("cuGraphKernelNodeSetParams_v2", kernel_params, "kernel"),
    "set-node": setting("cuGraphNodeSetParams", node_params, "kernel"),
    "exec-kernel": setting("cuGraphExecKernelNodeSetParams_v2", kernel_params, "kernel", True),
    "exec-node": setting("cuGraphExecNodeSetParams", node_params, "kernel", True),
}


def assert_refused_in_time(program, step, *words):
    with pytest.raises(RefusedError):
        step()
    program.assert_never_over()
    assert_one_line(program.said(), "refused", *words)
    program.assert_exact()


@pytest.mark.parametrize("library_first", [False, True])
@pytest.mark.parametrize("use", USES)
def test_a_first_use_is_refused_before_it_loads_the_library(machine, use, library_first):
    program = Program(machine, env={"CUDA_MODULE_LOADING": "LAZY"})
    library = program.library(code(TOO_LARGE)) if library_first else None
    program.open()
    kernel = program.make(
        "cuLibraryGetKernel", library or program.library(code(TOO_LARGE)), b"bare"
    )
    assert_refused_in_time(program, lambda: USES[use](program, kernel), "4 GiB", "variables")


@pytest.mark.parametrize("nvml", [NVML_MODES[0], NVML_MODES[2]])
@pytest.mark.parametrize("use", USES)
def test_variables_that_fit_are_charged_at_first_use_and_not_asked_for_again(machine, use, nvml):
    env = {"CUDA_MODULE_LOADING": "LAZY", "TRANCHE_SIM_NVML_PIDS": nvml}
    program = Program(machine, env=env).open()
    library = program.library(code(FITS_ONCE))
    charged, held = program.charged(), program.held()
    USES[use](program, program.make("cuLibraryGetKernel", library, b"bare"))
    assert program.charged() - charged == program.held() - held == FITS_ONCE
    program.make("cuLibraryGetGlobal", OUT, library, b"table")
    program.run(program.make("cuLibraryGetKernel", library, b"run"))
    assert program.charged() - charged == FITS_ONCE


def test_the_simulator_loads_a_library_to_set_a_kernels_attribute(machine):
    program = Program(machine, None, env={"CUDA_MODULE_LOADING": "LAZY"}).open()
    kernel = program.make("cuLibraryGetKernel", program.library(code(FITS_ONCE)), b"bare")
    before = program.held()
    set_attribute(program, kernel)
    assert program.held() == before + FITS_ONCE


LIBRARY_OPTIONS = (0, 0, 0, 0, 0, 0)
LOADERS = {
    "cuModuleLoad": (),
    "cuModuleLoadData": (),
    "cuModuleLoadDataEx": (0, 0, 0),
    "cuModuleLoadFatBinary": (),
    "cuLibraryLoadData": LIBRARY_OPTIONS,
    "cuLibraryLoadFromFile": LIBRARY_OPTIONS,
}


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize("loader", LOADERS)
def test_code_is_refused_before_its_variables_are_taken(machine, loader, loading):
    program = Program(machine, env={"CUDA_MODULE_LOADING": loading}).open()
    path = machine.scratch / "table.ptx"
    path.write_bytes(image(code(TOO_LARGE)))
    source = bytes(path) if loader.endswith(("Load", "File")) else path.read_bytes()

    def load():
        handle = program.make(loader, source, *LOADERS[loader])
        if "Library" in loader and loading == "LAZY":
            program.make("cuLibraryGetGlobal", OUT, handle, b"table")

    assert_refused_in_time(program, load, "4 GiB", "variables")


@pytest.mark.parametrize("maker", [("cuDevicePrimaryCtxRetain", 0), ("cuCtxCreate_v2", 0, 0)])
def test_a_context_is_refused_before_it_takes_an_earlier_librarys_variables(machine, maker):
    program = Program(machine, env={"CUDA_MODULE_LOADING": "EAGER"})
    library = program.library(code(TOO_LARGE))
    assert_refused_in_time(program, lambda: program.make(*maker), "context")
    program.must("cuLibraryUnload", library)
    program.library(code(FITS_ONCE))
    program.make(*maker)
    assert program.held() > FITS_ONCE
    program.assert_exact()
