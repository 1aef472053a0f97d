"""The share file: whoever sees it belongs to its tenant, and may only tighten it."""

import pytest
from cli_support import ECHO, assert_refused, change, changed, hold, limits_by_name, nested, run
from site_support import SHARE, STATE
from tenant_support import GIB, OUT_OF_MEMORY, assert_one_line, preloaded, tenants, under
from view_support import alone

INVALID_VALUE = 1


@pytest.fixture(autouse=True)
def pod(host):
    host.share("pod", memory="4G", compute="50%")


def parents(machine):
    return {tenant["name"]: tenant["parent"] for tenant in tenants(machine)}


def leave_share(host):
    """What starts from now on runs as on the host."""
    host.path(SHARE).unlink()


def test_processes_with_no_variables_share_one_quota(machine):
    first, second = preloaded(machine).open(), preloaded(machine).open()
    first.take(2 * GIB)
    assert second.ask_for(2 * GIB) == OUT_OF_MEMORY
    assert second.memory().total == alone(machine).figures().total == 4 * GIB
    assert limits_by_name(machine) == {"pod": (4 * GIB, 50, None, None)}
    assert first.said() == []
    assert_one_line(second.said(), "refused 2 GiB", "tenant 'pod'")


def test_variables_tighten_in_a_nested_tenant(machine):
    inner = preloaded(machine, TRANCHE_MEMORY="3G", TRANCHE_NAME="job").open()
    assert (inner.memory().total, inner.said()) == (3 * GIB, [])
    assert parents(machine) == {"pod": None, "job@pod": "pod"}
    assert alone(machine, TRANCHE_NAME="job").figures().total == 3 * GIB
    inner.take(2 * GIB)
    assert preloaded(machine).open().ask_for(2 * GIB) == OUT_OF_MEMORY


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"TRANCHE_MEMORY": "40G"}, f"TRANCHE_MEMORY: 40G is lowered to 4G ({SHARE})"),
        ({"TRANCHE_MEMORY": "50%"}, "more than the 4 GiB that its share allows"),
        ({"TRANCHE_MEMORY": "40G", "TRANCHE_NAME": "pod"}, "40G is lowered to 4G"),
        ({"TRANCHE_GUARANTEE": "30"}, "30% is lowered to none"),
        ({"TRANCHE_PRIORITY": "high"}, "high is lowered to normal"),
        ({"TRANCHE_STATE_DIR": "/run/other"}, f"ignored: under {SHARE}"),
    ],
)
def test_no_variable_raises_or_leaves_it(machine, variables, said):
    preloaded(machine).open().take(2 * GIB)
    greedy = preloaded(machine, **variables).open()
    assert_one_line(greedy.said(), said)
    assert greedy.memory().total == 4 * GIB
    assert greedy.ask_for(2 * GIB) == OUT_OF_MEMORY
    for _, _, guarantee, priority in limits_by_name(machine).values():
        assert guarantee is None
        assert priority != "high"


def test_two_shares_keep_the_same_names_apart(machine, host):
    first = preloaded(machine, TRANCHE_NAME="job").open()
    long_name = "é" * 31
    host.share(long_name, memory="8G")
    second = preloaded(machine, TRANCHE_NAME="job").open()
    assert (first.memory().total, second.memory().total) == (4 * GIB, 8 * GIB)
    (inner,) = [name for name, parent in parents(machine).items() if parent == long_name]
    assert inner.startswith("job@ééé")
    assert_refused(change(machine, "pod", "--compute=10"), "no tenant")


def test_run_nests_in_it_four_deep(machine):
    deeper = [word for name in "bcd" for word in nested(machine, f"--name={name}")]
    puppet = under(machine, "--name=a", "--memory=3G", *deeper).open()
    assert (puppet.memory().total, puppet.said()) == (3 * GIB, [])
    chain = ["pod", "a@pod", "b@pod", "c@pod", "d@pod"]
    assert parents(machine) == dict(zip(chain, [None, *chain], strict=False))
    assert_refused(run(machine, "--name=a", *deeper, *nested(machine), *ECHO), "at most 4 deep")


@pytest.mark.parametrize(
    "flag", ["--memory=5G", "--compute=60", "--guarantee=5", "--priority=high"]
)
def test_run_and_set_refuse_more_than_it_has(machine, flag):
    hold(machine, "--name=job")
    assert_refused(run(machine, flag, *ECHO), "of the share 'pod'")
    assert_refused(change(machine, "job", flag), "of the share 'pod'")
    assert_refused(change(machine, "pod", flag), "only root, from outside it")


def test_from_inside_it_can_only_be_tightened(machine):
    puppet = preloaded(machine).open()
    for flag in ("--memory=none", "--memory=50%", "--compute=none"):
        assert_refused(change(machine, "pod", flag), "only root, from outside it")
    for command in ("pause", "resume"):
        assert_refused(machine.run(machine.tranche, command, "pod"), "only root")
    changed(machine, "pod", "--memory=2G")
    assert puppet.memory().total == 2 * GIB


def test_root_raises_it_from_the_host_and_its_owner_cannot(machine, host):
    ana = host.as_user("ana")
    machine.start(*ana, machine.tranche, "run", "--", "sh", "-c", "echo; cat").stdout.readline()
    leave_share(host)
    assert_refused(machine.run(*ana, machine.tranche, "set", "pod", "--memory=8G"), "only root")
    assert changed(machine, "pod", "--memory=8G").startswith("pod of ana: memory 4G -> 8G")
    host.share("pod", memory="4G", compute="50%")
    assert machine.run(*ana, machine.tranche, "run", "--memory=6G", *ECHO).stdout == "ran\n"


def test_a_tenant_from_outside_cannot_stand_in_for_it(machine, host):
    leave_share(host)
    hold(machine, "--name=pod")
    host.share("pod", memory="4G")
    puppet = preloaded(machine)
    assert puppet.do("init") != 0
    assert_one_line(puppet.said(), "'pod', is taken by a tenant that was started outside it")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", " names no tenant"),
        ("name = a\nmemory = 8\n", ":2: memory: '8' is ambiguous"),
        ("name = a\nmemroy = 8G\n", ":2: unknown key 'memroy'"),
        ("name = a\nNAME = b\n", ":2: name was already given on line 1"),
        ("name = a\nguarantee = 50\ncompute = 30\n", ":2: the guarantee of 50%"),
    ],
)
def test_a_mistake_fails_closed(machine, host, content, said):
    host.write(SHARE, content)
    puppet = preloaded(machine)
    assert puppet.do("init") == INVALID_VALUE
    assert_one_line(puppet.said(), SHARE + said)
    assert_refused(run(machine, *ECHO), SHARE + said)


def test_a_read_only_mount_may_have_any_owner(machine, host):
    host.write("/run/share", f"name = rootless\nstate-dir = {STATE}\nmemory = 2G\n")
    machine.run("chown", "ana", "/run/share")
    assert machine.run("mount", "--bind", "/run/share", SHARE).returncode == 0
    assert_refused(run(machine, *ECHO), "belongs to uid 7001")
    assert machine.run("mount", "-o", "remount,bind,ro", SHARE).returncode == 0
    assert preloaded(machine).open().memory().total == 2 * GIB


def test_a_user_namespace_shows_roots_file_as_nobodys(machine, host):
    rootless = (*host.as_user("ana"), "unshare", "--map-root-user")
    if machine.run(*rootless, "stat", "-c%u", SHARE).stdout != "65534\n":
        pytest.skip("users cannot make user namespaces")
    result = machine.run(*rootless, machine.tranche, "run", "--", "printenv", "TRANCHE_MEMORY")
    assert (result.stdout, result.stderr) == ("4G\n", "")
    machine.run("chown", "65534", SHARE)
    assert_refused(run(machine, *ECHO), "belongs to uid 65534")
