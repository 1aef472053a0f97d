"""What the command is given, and the tenant that it runs in."""

import os
import shutil

import pytest
from cli_support import (
    GIB,
    HOLD,
    assert_refused,
    environment_inside,
    executable,
    hold,
    nested,
    records,
    release,
    run,
    status,
    tenants_inside,
    without_driver,
)


def limits_of(tenant):
    return tenant["memory_limit_bytes"], tenant["compute_limit_percent"]


def test_the_command_replaces_the_program_in_silence(machine):
    process = machine.start(machine.tranche, "run", "--", "sh", "-c", "echo $$; cat; exit 7")
    assert process.communicate("input") == (f"{process.pid}\ninput", "")
    assert process.returncode == 7


def test_variables_are_canonical(machine):
    inside = environment_inside(machine, "--name", "a b", "--memory", "1.5 GB", "--compute", "33.3")
    assert inside["TRANCHE_NAME"] == "a b"
    assert inside["TRANCHE_MEMORY"] == "1536M"
    assert inside["TRANCHE_COMPUTE"] == "33.3%"
    assert "CUDA_VISIBLE_DEVICES" not in inside


def test_variables_are_defaults_for_flags(machine):
    variables = {"TRANCHE_MEMORY": "2G", "TRANCHE_COMPUTE": "20", "TRANCHE_NAME": "named"}
    (tenant,) = tenants_inside(machine, "--compute", "40", env=variables)
    assert (tenant["name"], tenant["parent"], limits_of(tenant)) == ("named", None, (2 * GIB, 40))


def test_our_library_comes_first_and_once(machine):
    others = f"libm.so.6 {machine.library}:libdl.so.2::libm.so.6"
    inside = environment_inside(machine, env={"LD_PRELOAD": others})
    entries = [entry for entry in inside["LD_PRELOAD"].split(":") if entry != machine.sanitizer]
    assert entries == [str(machine.library), "libm.so.6", "libdl.so.2"]


def test_a_relative_state_directory_is_made_absolute(machine):
    inside = environment_inside(machine, env={"TRANCHE_STATE_DIR": "a/b"}, cwd=machine.scratch)
    assert inside["TRANCHE_STATE_DIR"] == str(machine.scratch / "a/b")
    assert (machine.scratch / "a/b").is_dir()


def test_an_unusable_state_directory_is_named(machine):
    machine.state.write_text("a file")
    assert_refused(run(machine, "--", "echo", "ran"), machine.state)


def test_it_runs_with_no_driver(machine):
    result = run(machine, "--memory", "4G", "--", "echo", "ran", env=without_driver())
    assert (result.returncode, result.stdout, result.stderr) == (0, "ran\n", "")


def test_the_default_name_is_the_command_and_its_pid(machine):
    process = hold(machine)
    assert [tenant["name"] for tenant in status(machine)["tenants"]] == [f"sh-{process.pid}"]


def test_the_default_name_never_joins_another_tenant(machine):
    script = 'echo ready; read -r _; exec "$0" run -- printenv TRANCHE_NAME'
    late = machine.start("sh", "-c", script, machine.tranche)
    assert late.stdout.readline() == "ready\n"
    hold(machine, "--name", f"printenv-{late.pid}", "--memory", "1G")
    assert late.communicate("\n") == (f"printenv-{late.pid}-2\n", "")


def test_any_file_name_gives_a_valid_default_name(machine):
    program = machine.scratch / ("\n" + "é" * 100)
    shutil.copy(shutil.which("sh"), program)
    result = run(machine, "--", program, "-c", 'printf %s "$TRANCHE_NAME"')
    assert result.stdout.startswith("_éé")
    assert run(machine, "--name", result.stdout, "--", "true").returncode == 0


@pytest.mark.parametrize("report", [[], ["--report"]])
def test_a_tenant_lasts_until_its_last_process_ends(machine, report):
    script = "exec 3<&0; cat <&3 &"
    process = machine.start(machine.tranche, "run", "--name=t", *report, "--", "sh", "-c", script)
    assert process.wait(timeout=60) == 0
    assert [tenant["name"] for tenant in status(machine)["tenants"]] == ["t"]


def test_an_ended_tenants_name_is_free_for_other_limits(machine):
    release(hold(machine, "--name", "t", "--memory", "1G"))
    (tenant,) = tenants_inside(machine, "--name", "t", "--memory", "2G")
    assert limits_of(tenant) == (2 * GIB, None)


@pytest.mark.parametrize("flags", [[], ["--memory=4096M"], ["--memory=4G", "--compute=30%"]])
def test_a_second_run_joins(machine, flags):
    hold(machine, "--name", "t", "--memory", "4G", "--compute", "30")
    inside = environment_inside(machine, "--name", "t", *flags)
    assert (inside["TRANCHE_MEMORY"], inside["TRANCHE_COMPUTE"]) == ("4G", "30%")
    assert len(records(machine)) == 1


@pytest.mark.parametrize(
    ("flags", "variables", "parts"),
    [
        (["--memory=8G"], {}, ["--memory", "4G, not 8G"]),
        (["--memory=2G"], {}, ["--memory", "4G, not 2G"]),
        (["--compute=30"], {}, ["--compute", "none, not 30%"]),
        ([], {"TRANCHE_MEMORY": "8G"}, ["TRANCHE_MEMORY", "4G, not 8G"]),
    ],
)
def test_joining_with_different_limits_is_refused(machine, flags, variables, parts):
    hold(machine, "--name", "t", "--memory", "4G")
    assert_refused(run(machine, "--name=t", *flags, "--", "echo", "ran", env=variables), *parts)
    assert [limits_of(tenant) for tenant in status(machine)["tenants"]] == [(4 * GIB, None)]


def test_of_racing_runs_only_those_with_the_winners_limits_start(machine):
    sizes = [1, 2] * 4
    racers = [
        machine.start(machine.tranche, "run", "--name=t", f"--memory={size}G", "--", *HOLD)
        for size in sizes
    ]
    started = [size for size, racer in zip(sizes, racers, strict=True) if racer.stdout.readline()]
    (tenant,) = status(machine)["tenants"]
    assert started == [tenant["memory_limit_bytes"] // GIB] * 4


OUTER = ("--name=outer", "--memory=8G", "--compute=50")


def test_a_nested_run_makes_a_child_that_inherits(machine):
    inner, outer = tenants_inside(machine, *OUTER, *nested(machine, "--name=inner", "--compute=20"))
    assert (inner["parent"], limits_of(inner)) == ("outer", (8 * GIB, 20))
    assert (outer["parent"], limits_of(outer)) == (None, (8 * GIB, 50))


@pytest.mark.parametrize("flag", ["--memory=9G", "--memory=50%", "--compute=50.1"])
def test_a_nested_run_cannot_loosen(machine, flag):
    result = run(machine, *OUTER, *nested(machine, flag, "--", "echo", "ran"))
    assert_refused(result, flag.split("=")[0], "'outer'", "tighten")


def test_a_nested_percentage_is_compared_on_the_card(machine):
    inner, _ = tenants_inside(machine, *OUTER, *nested(machine, "--name=inner", "--memory=5%"))
    assert inner["memory_limit_percent"] == 5


@pytest.mark.parametrize(
    "escape",
    [
        "unset TRANCHE_MEMORY TRANCHE_COMPUTE",
        "unset LD_PRELOAD",
        'for fd in /proc/$$/fd/*; do [ "${fd##*/}" -lt 3 ] || eval "exec ${fd##*/}<&-"; done',
    ],
    ids=["no variables", "no preload", "no lease"],
)
def test_nesting_survives_a_cleaned_process(machine, escape):
    script = f'{escape}; exec "$0" run --memory 9G -- echo ran'
    assert_refused(run(machine, *OUTER, "--", "bash", "-c", script, machine.tranche), "tighten")


def test_a_nested_run_cannot_loosen_by_variable(machine):
    inner = ("env", "TRANCHE_COMPUTE=90", machine.tranche, "run", "--", "echo", "ran")
    assert_refused(run(machine, *OUTER, "--", *inner), "TRANCHE_COMPUTE", "tighten")


def test_a_nested_run_cannot_join_an_outside_tenant(machine):
    hold(machine, "--name=free")
    result = run(machine, *OUTER, *nested(machine, "--name=free", "--", "echo", "ran"))
    assert_refused(result, "'free'", "'outer'")


def test_a_nested_run_may_join_its_own_tenant_or_a_child_of_it(machine):
    hold(machine, *OUTER, *nested(machine, "--name=inner", "--compute=20"))
    for name, share in (("outer", "50%"), ("inner", "20%")):
        inside = environment_inside(machine, *OUTER, *nested(machine, "--name", name))
        assert (inside["TRANCHE_NAME"], inside["TRANCHE_COMPUTE"]) == (name, share)


def test_joining_a_child_from_outside_keeps_its_parent_alive(machine):
    first = hold(machine, *OUTER, *nested(machine, "--name=inner"))
    hold(machine, "--name=inner")
    release(first)
    assert [tenant["name"] for tenant in status(machine)["tenants"]] == ["inner", "outer"]


def test_naming_a_live_tenant_in_the_variable_joins_it(machine):
    hold(machine, *OUTER)
    (tenant,) = tenants_inside(machine, env={"TRANCHE_NAME": "outer"})
    assert limits_of(tenant) == (8 * GIB, 50)


def test_nesting_is_at_most_four_deep(machine):
    assert len(tenants_inside(machine, *nested(machine) * 3)) == 4
    assert_refused(run(machine, *nested(machine) * 4, "--", "echo", "ran"), "at most 4 deep")


@pytest.mark.parametrize("report", [[], ["--report"]])
def test_a_command_that_cannot_start_leaves_no_tenant(machine, report):
    no_interpreter = executable(machine.scratch / "windows", "#!/bin/sh\r\necho ran\r\n")
    plain = machine.scratch / "plain"
    plain.write_text("echo ran")
    path = {"PATH": f"{machine.scratch}:{os.environ['PATH']}"}
    for command, code, says in [
        ("no-such-program", 127, "No such file"),
        ("", 127, "No such file"),
        (no_interpreter, 127, "interpreter"),
        (plain, 126, "Permission denied"),
        ("plain", 126, "Permission denied"),
        (machine.scratch, 126, "Permission denied"),
    ]:
        assert_refused(run(machine, *report, "--", command, env=path), command, says, code=code)
        assert records(machine) == []


def test_a_script_with_no_interpreter_line_goes_to_the_shell(machine):
    executable(machine.scratch / "script", 'echo "$1"')
    result = run(machine, "script", "ran", env={"PATH": "/nowhere:"}, cwd=machine.scratch)
    assert (result.returncode, result.stdout) == (0, "ran\n")
