"""The library by its variables, without `tranche run`."""

import sys
import time
from pathlib import Path

import pytest
from tenant_support import (
    GIB,
    MIB,
    OUT_OF_MEMORY,
    SUCCESS,
    assert_near_cap,
    assert_one_line,
    only_tenant,
    preloaded,
    tenants,
    under,
)


def assert_cuda_is_refused(puppet, *parts):
    began = time.monotonic()
    assert puppet.do("init") != SUCCESS
    assert time.monotonic() - began < 3
    assert puppet.do("init") != SUCCESS
    assert puppet.do("retain") != SUCCESS
    assert puppet.ask_for(MIB) != SUCCESS
    puppet.finish()
    assert_one_line(puppet.said(), *parts)


def only_record(machine):
    (record,) = machine.state.iterdir()
    return record


@pytest.mark.scenario
def test_the_variables_set_both_limits(machine):
    puppet = preloaded(machine, TRANCHE_MEMORY=" 1 GB ", TRANCHE_COMPUTE="30").open()
    assert puppet.memory().total == GIB
    assert puppet.ask_for(puppet.memory().free + 1) == OUT_OF_MEMORY
    assert_near_cap(puppet.busy_percent(), 30)


@pytest.mark.scenario
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("TRANCHE_MEMORY", "8"),
        ("TRANCHE_MEMORY", "4X"),
        ("TRANCHE_MEMORY", ""),
        ("TRANCHE_MEMORY", "0"),
        ("TRANCHE_MEMORY", "4G\n8G"),
        ("TRANCHE_COMPUTE", "0.33"),
        ("TRANCHE_COMPUTE", "150%"),
        ("TRANCHE_COMPUTE", "-1"),
        ("TRANCHE_MEMROY", "4G"),
        ("TRANCHE_SMS", "0.5"),
        ("TRANCHE_NAME", "a/b"),
        ("TRANCHE_STATE_DIR", "relative"),
        ("TRANCHE_LOG", "loud"),
    ],
)
def test_a_bad_variable_fails_initialisation_with_one_line(machine, variable, value):
    assert_cuda_is_refused(preloaded(machine, **{variable: value}), variable)


@pytest.mark.scenario
def test_a_refusal_is_shown_even_when_quiet(machine):
    puppet = preloaded(machine, TRANCHE_LOG="quiet", TRANCHE_MEMORY="8")
    assert_cuda_is_refused(puppet, "TRANCHE_MEMORY")


@pytest.mark.scenario
def test_a_program_that_never_calls_cuda_is_left_alone(machine):
    puppet = preloaded(machine, TRANCHE_MEMORY="nonsense")
    puppet.do("pid")
    puppet.finish()
    assert puppet.said() == []
    assert not machine.state.exists()


@pytest.mark.scenario
def test_a_name_groups_processes(machine):
    first, second, other, unnamed = puppets = [
        preloaded(machine, TRANCHE_MEMORY="3G", TRANCHE_NAME=name).open()
        for name in ("team", "team", "other", None)
    ]
    before = {puppet: puppet.used() for puppet in puppets}
    first.take(768 * MIB)
    assert [p.used() - before[p] for p in (second, other, unnamed)] == [768 * MIB, 0, 0]


@pytest.mark.scenario
def test_unrelated_processes_without_a_name_are_separate_tenants(machine):
    for _ in range(2):
        preloaded(machine, TRANCHE_MEMORY="2G").open().take(GIB)
    assert len(tenants(machine)) == 2


@pytest.mark.scenario
@pytest.mark.parametrize("asked", [None, "4G"])
def test_recorded_limits_beat_the_variables_of_a_process_that_joins(machine, asked):
    under(machine, "--name", "team", "--memory", "2G").open()
    puppet = preloaded(machine, TRANCHE_NAME="team", TRANCHE_MEMORY=asked).open()
    assert puppet.memory().total == 2 * GIB
    assert len(puppet.said()) == (asked is not None)


@pytest.mark.scenario
@pytest.mark.parametrize(
    "descent",
    [["fork"], ["fork", "fork"], ["fork_orphan"]],
    ids=["child", "grandchild", "orphan"],
)
def test_descendants_share_the_tenant_without_a_name(machine, descent):
    puppet = preloaded(machine, TRANCHE_MEMORY="3G").open()
    puppet.take(768 * MIB)
    for step in (*descent, "exec"):
        puppet.do(step)
    used = puppet.open().used()
    tenant = only_tenant(machine)
    assert used == tenant["memory_context_bytes"] + 768 * MIB
    assert len(tenant["pids"]) == 2


@pytest.mark.scenario
def test_a_missing_state_directory_is_made(machine):
    machine.env["TRANCHE_STATE_DIR"] = str(machine.scratch / "not" / "there" / "yet")
    puppet = preloaded(machine, TRANCHE_MEMORY="1G").open()
    assert only_tenant(machine)["pids"] == [puppet.process.pid]
    assert puppet.said() == []


@pytest.mark.scenario
@pytest.mark.parametrize("path", ["file", "file/below", "loop"])
def test_an_unusable_state_directory_is_a_quick_error_with_its_path(machine, path):
    (machine.scratch / "file").touch()
    (machine.scratch / "loop").symlink_to("loop")
    directory = machine.scratch / path
    puppet = preloaded(machine, TRANCHE_MEMORY="1G", TRANCHE_STATE_DIR=directory)
    assert_cuda_is_refused(puppet, directory)


@pytest.mark.scenario
def test_with_no_limit_an_unusable_state_directory_only_warns(machine):
    machine.state.touch()
    puppet = preloaded(machine).open()
    puppet.take(MIB)
    puppet.work(10, 100)
    assert_one_line(puppet.said(), machine.state)


@pytest.mark.scenario
@pytest.mark.parametrize("kept_bytes", [0, 100, 4096])
def test_a_truncated_record_of_an_ended_tenant_is_replaced(machine, kept_bytes):
    preloaded(machine, TRANCHE_NAME="team", TRANCHE_MEMORY="2G").open().kill()
    record = only_record(machine)
    record.write_bytes(record.read_bytes()[:kept_bytes])
    puppet = preloaded(machine, TRANCHE_NAME="team", TRANCHE_MEMORY="1G").open()
    assert (puppet.memory().total, puppet.said()) == (GIB, [])


@pytest.mark.scenario
@pytest.mark.parametrize("kept_bytes", [0, 100, 4096])
def test_a_truncated_record_of_a_live_tenant_is_an_error_with_its_path(machine, kept_bytes):
    under(machine, "--name", "team", "--memory", "2G").do("pid")
    record = only_record(machine)
    record.write_bytes(record.read_bytes()[:kept_bytes])
    assert_cuda_is_refused(preloaded(machine, TRANCHE_NAME="team"), record)


@pytest.mark.scenario
def test_a_child_stays_in_its_tenant_when_the_record_is_removed(machine):
    puppet = preloaded(machine, TRANCHE_NAME="team", TRANCHE_MEMORY="3G").open()
    context = puppet.used()
    puppet.take(768 * MIB)
    only_record(machine).unlink()
    puppet.do("fork")
    puppet.do("exec")
    assert puppet.open().used() == 2 * context + 768 * MIB


@pytest.mark.parametrize("pids", ["foreign", "empty", "unsupported"])
def test_limits_do_not_depend_on_the_pids_that_nvml_gives(machine, pids):
    machine.env["TRANCHE_SIM_NVML_PIDS"] = pids
    puppet = preloaded(machine, TRANCHE_MEMORY="1G", TRANCHE_COMPUTE="30%").open()
    used = puppet.used() + puppet.fill()
    assert puppet.ask_for(MIB) == OUT_OF_MEMORY
    # With no figure for the process, a context is charged what the card keeps beside it too.
    assert GIB - 16 * MIB < puppet.do("true_bytes") <= used <= GIB
    assert_near_cap(puppet.busy_percent(), 30)
    tenant = only_tenant(machine)
    assert (tenant["pids"], tenant["memory_used_bytes"]) == ([puppet.process.pid], used)


@pytest.mark.no_sanitizer(reason="the interpreter is not built with the sanitizer")
@pytest.mark.parametrize("per_thread", [None, 1], ids=["legacy-stream", "per-thread-stream"])
def test_nvidias_bindings_are_held_to_both_limits(machine, per_thread):
    env = {
        "LD_PRELOAD": machine.library,
        "TRANCHE_MEMORY": "1536M",
        "TRANCHE_COMPUTE": "30%",
        "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM": per_thread,
    }
    result = machine.run(sys.executable, Path(__file__).with_name("bindings_client.py"), env=env)
    assert result.returncode == 0, result.stderr
    total, *results, percent = result.stdout.split()
    assert int(total) == 1536 * MIB
    assert results == ["CUDA_SUCCESS", "CUDA_ERROR_OUT_OF_MEMORY", "CUDA_ERROR_OUT_OF_MEMORY"]
    assert_near_cap(float(percent), 30)


@pytest.mark.no_sanitizer(reason="the interpreter is not built with the sanitizer")
def test_no_call_of_ours_fails_in_a_healthy_program(machine):
    """compute-sanitizer would report it as the program's error."""
    env = {"LD_PRELOAD": machine.library, "TRANCHE_MEMORY": "2G", "TRANCHE_COMPUTE": "30%"}
    result = machine.run(sys.executable, Path(__file__).with_name("healthy_client.py"), env=env)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.scenario
def test_a_quota_beyond_the_card_is_not_taken_in_silence(machine):
    puppet = preloaded(machine, TRANCHE_MEMORY="999T").open()
    assert_one_line(puppet.said(), "999 TiB", "holds nothing back")
