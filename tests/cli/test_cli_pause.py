"""The words of `pause` and `resume`. Eviction is tested with the memory that it moves."""

import pytest
from cli_support import assert_refused, child, hold, nested


def says(machine, *words):
    result = machine.run(machine.tranche, *words)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_each_says_what_it_did_and_may_be_repeated(machine):
    hold(machine, "--name", "job")
    assert says(machine, "resume", "job") == "tenant 'job' is already running\n"
    assert says(machine, "pause", "job") == "paused tenant 'job'\n"
    assert says(machine, "pause", "--", "job") == "tenant 'job' is already paused\n"
    assert says(machine, "resume", "--oversubscribe", "job") == "resumed tenant 'job'\n"
    assert says(machine, "resume", "job") == "tenant 'job' is already running\n"


def test_a_nested_tenant_waits_for_its_parent_and_keeps_its_own_pause(machine):
    hold(machine, "--name", "outer", *nested(machine, "--name", "inner"))
    assert says(machine, "pause", "outer") == "paused tenant 'outer' and 1 nested in it\n"
    assert_refused(machine.run(machine.tranche, "resume", "inner"), "'outer', which is paused")
    says(machine, "pause", "inner")
    assert "waits until 'outer'" in says(machine, "resume", "inner")
    says(machine, "pause", "inner")
    says(machine, "resume", "outer")
    assert says(machine, "resume", "inner") == "resumed tenant 'inner'\n"


def test_resume_names_the_nested_tenants_that_stay_behind(machine):
    for name in "abc":
        child(machine, "lab", name)
    says(machine, "pause", "a")
    machine.run(machine.tranche, "pause", "c", "--evict")
    says(machine, "pause", "lab")
    rest = "; nested in it, 'a' stays paused, 'c' stays evicted until resumed by name\n"
    assert says(machine, "resume", "lab") == "resumed tenant 'lab'" + rest
    assert says(machine, "resume", "lab") == "tenant 'lab' is already running" + rest


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["pause"], "needs a tenant's name"),
        (["pause", "--evict"], "needs a tenant's name"),
        (["pause", "job", "other"], "'job' and 'other'"),
        (["pause", "jbo"], "'jbo'"),
        (["pause", "job", "--evcit"], "did you mean --evict"),
        (["pause", "job", "--evict=yes"], "takes no value"),
        (["pause", "job", "--user"], "needs a value"),
        (["pause", "job", "--", "--evict"], "'job' and '--evict'"),
        (["pause", "job", "--user=1", "--user=0"], "--user is given twice, as '1' and '0'"),
        (["resume", "job", "--evict"], "unknown option '--evict'"),
        (["resume", "a\x1b[2Jb"], r"\x1b"),
    ],
)
def test_bad_words_change_nothing(machine, words, said):
    hold(machine, "--name", "job")
    assert_refused(machine.run(machine.tranche, *words), said)
    assert "already running" in says(machine, "resume", "job")


@pytest.mark.parametrize("command", ["pause", "resume"])
def test_help_needs_no_name(machine, command):
    assert says(machine, command, "--help").startswith(f"Usage: tranche {command} NAME")
