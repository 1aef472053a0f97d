"""Failed launches through the runtime API and the frameworks, on a real card."""

import re
import shutil
import subprocess
import sys

import pytest
from gpu_support import PROGRAMS, needs

pytestmark = pytest.mark.gpu
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
needs_nvcc = pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
NO_BINARY = "209"

CUPY = """
import cupy
source = 'extern "C" __global__ void __launch_bounds__(128) bounded() {}'
try:
    cupy.RawKernel(source, "bounded")((1,), (256,), ())
except cupy.cuda.driver.CUDADriverError as error:
    print(error.status)
"""

TORCH = """
import torch
x = torch.randn(8, 3, 64, 64, device="cuda", requires_grad=True)
torch.nn.Conv2d(3, 8, 3).cuda()(x).flatten(1).half().softmax(1).sum().backward()
print(bool((x.grad.flatten(1) @ x.grad.flatten(1).T).isfinite().all()))
"""


def compiled(machine, *flags):
    program = machine.scratch / "fail_launches"
    subprocess.run([NVCC, *flags, PROGRAMS / "fail_launches.cu", "-o", program], check=True)
    return program


def run(machine, *command, **options):
    """What the command printed, and Tranche's lines about launches."""
    result = machine.run(
        machine.tranche, "run", "--report", "--name=job", "--", *command, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split(), re.findall(r"^tranche: (.*failed.*)", result.stderr, re.M)


@needs_nvcc
def test_the_runtime_gets_its_own_codes_and_the_user_the_causes(machine):
    program = compiled(machine, "-arch=native")
    results, lines = run(machine, program)
    assert results == machine.run(program).stdout.split()
    assert results[:2] == ["701", "0"]
    registers, bounds, shared, grid, report = lines
    assert "step_medium" in registers
    assert "300 threads a block at 186 registers each need 73,728 registers" in registers
    assert "exceed the launch bounds of 128" in bounds
    assert "has opted in to only 1,000" in shared
    assert "grid of 0 x 1 x 1 blocks is empty" in grid
    assert report.startswith("job: 4 launches failed; the last: tiled() failed to launch")


@needs_nvcc
def test_a_program_that_was_built_for_other_gpus(machine):
    targets = ("-gencode=arch=compute_75,code=sm_75", "-gencode=arch=compute_86,code=sm_86")
    results, lines = run(machine, compiled(machine, *targets))
    if results[0] != NO_BINARY:
        pytest.skip("this GPU runs that code")
    assert re.search(r"step_medium.* failed to load: it was built for sm_75 and sm_86, ", lines[0])
    assert all("it was built for sm_75 and sm_86" in line for line in lines)


@needs("cupy")
def test_cupy(machine):
    results, lines = run(machine, sys.executable, "-c", CUPY)
    assert results == ["1"]
    assert lines[0].startswith("bounded failed to launch: 256 threads a block exceed the launch")


@needs("torch")
def test_a_healthy_framework_hears_nothing(machine):
    assert run(machine, sys.executable, "-c", TORCH) == (["True"], [])
