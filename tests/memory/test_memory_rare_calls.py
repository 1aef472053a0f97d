"""Contexts and code that come by calls which few programs make."""

import pytest
from memory_support import OUT, Program, RefusedError, with_table, word
from tenant_support import GIB, MIB, OUT_OF_MEMORY, assert_one_line

NOT_FOUND, NOT_SUPPORTED = 500, 801
MAKERS = {
    "cuCtxCreate": (0, 0),
    "cuGLCtxCreate": (0, 0),
    "cuGLCtxCreate_v2": (0, 0),
    "cuVDPAUCtxCreate": (0, 0, 1, 0),
    "cuVDPAUCtxCreate_v2": (0, 0, 1, 0),
}


@pytest.mark.parametrize("maker", MAKERS)
def test_a_context_is_charged_when_it_is_made_and_refunded_at_its_end(machine, maker):
    program = Program(machine)
    contexts = [program.make(maker, *MAKERS[maker]) for _ in range(2)]
    assert program.charged() == program.held() > GIB
    if maker.endswith("_v2"):
        assert program.said() == []
    else:
        assert_one_line(program.said(), "before CUDA 3.2", "limits do not cover")
    for context in contexts:
        program.must("cuCtxDestroy_v2", context)
    assert program.charged() == 0


@pytest.mark.parametrize("maker", MAKERS)
def test_a_context_that_does_not_fit_is_refused(machine, maker):
    program = Program(machine, 32 * MIB)
    assert program.result(maker, OUT, *MAKERS[maker]) == OUT_OF_MEMORY
    assert_one_line(program.said(), "refused a CUDA context")
    assert program.held() == 0


def test_asking_for_a_unified_function_is_a_first_use_of_its_library(machine):
    program = Program(machine, env={"CUDA_MODULE_LOADING": "LAZY"}).open()
    with pytest.raises(RefusedError):
        program.make("cuLibraryGetUnifiedFunction", program.library(with_table(4 * GIB)), b"f")
    program.assert_never_over()

    charged, library = program.charged(), program.library(with_table(GIB))
    assert program.result("cuLibraryGetUnifiedFunction", OUT, library, b"f") == NOT_FOUND
    assert program.charged() - charged == GIB


@pytest.mark.parametrize("maker", MAKERS)
def test_no_such_context_escapes_a_limit_on_sms(machine, maker):
    program = Program(machine, limits=("--sms", 32))
    program.make(maker, *MAKERS[maker])
    program.said()
    result, stream = program.call("cuStreamCreate", OUT, 1)
    if "VDPAU" in maker:
        assert result == NOT_SUPPORTED
        assert_one_line(program.said(), "cannot keep the limit on SMs")
    else:
        assert word(program.must("cuStreamGetGreenCtx", word(stream), OUT)[0]) != 0
