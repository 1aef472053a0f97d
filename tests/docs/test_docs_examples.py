"""The manual's examples, run as they are written."""

import re
import shlex
import textwrap

import pytest
from cli_support import executable
from docs_support import BLOCK, ROOT, mentions

RUNS = sorted({line for _, line in mentions(r"^tranche (?:run|record) [^[]*-- python \w+\.py")})


def block_with(page, text):
    (block,) = (block for block in BLOCK.findall((ROOT / page).read_text()) if text in block)
    return textwrap.dedent(block)


@pytest.mark.parametrize("line", RUNS)
def test_an_example_of_run_starts_a_cuda_program_in_a_tenant(machine, line):
    """Its `python` is a script that makes a context."""
    puppet = shlex.quote(str(machine.build / "tests" / "tenant" / "puppet"))
    executable(machine.scratch / "python", f"#!/bin/sh\nexec {puppet}\n")
    env = {
        "PATH": f"{machine.scratch}:{machine.tranche.parent}:{machine.env['PATH']}",
        "TRANCHE_SIM_MIG": "0:3g,3g" if "--gpu 0:1" in line else None,
        "TRANCHE_LOG": "info",
    }
    result = machine.run(*shlex.split(line), env=env, cwd=machine.scratch, input="open 0\n")
    assert result.returncode == 0, result.stderr
    assert "attached to tenant" in result.stderr


def test_the_readmes_load_runs_on_the_simulator(machine):
    ((_, words),) = mentions(r"^build/bench/load (.*) 10 >")
    result = machine.run(machine.build / "bench" / "load", *words.split(), 0.1)
    assert result.returncode == 0, result.stderr


def test_the_example_of_a_limits_file_gives_the_table_that_is_shown(machine):
    path = machine.scratch / "limits.conf"
    page = (ROOT / "docs/limits-file.md").read_text()
    text = textwrap.dedent(re.search(r"## `limits.conf`\n\n(.*?)\n\n\S", page, re.S)[1])
    # Root's account, which every machine has, stands in for the student's.
    path.write_text(text.replace("[user root]", "[user 1]").replace("students", "0"))
    result = machine.run(machine.tranche, "limits", path, "--user=root")
    assert block_with("docs/limits-file.md", "LIMIT  ") in result.stdout, result.stderr
