"""Containers as the three schedulers lay them out, each with its own mounts and PIDs."""

import fcntl
import re
import stat

import pytest
from exporter_support import Exporter
from hami_support import CACHE, COMPUTE, MEMORY
from tenant_support import (
    GIB,
    OUT_OF_MEMORY,
    SUCCESS,
    assert_one_line,
    eventually,
    keep_busy,
    only_tenant,
    tenants,
)

LAYOUTS = ["hami", "volcano", "kai"]
INVALID_VALUE, OWN_FAILURE = 1, 125


@pytest.mark.parametrize("layout", [*LAYOUTS, "bare_kai"])
def test_the_processes_of_a_container_share_its_quota_and_two_containers_do_not(node, layout):
    first, second = (getattr(node, layout)(name=name) for name in ("first", "second"))
    main = first.puppet().open()
    main.take(2 * GIB)
    entered = first.puppet().open()
    assert entered.ask_for(2 * GIB) == OUT_OF_MEMORY
    shown = first.monitor().figures()
    assert (shown.total, shown.used) == (4 * GIB, main.used())
    assert second.puppet().open().ask_for(3 * GIB) == SUCCESS
    assert main.said() == []


def test_the_host_shows_each_container_by_its_pod(node):
    long_name = "a-deployment-with-a-very-long-name-of-its-own-5d8f7c9b6d-x2x4k"
    node.hami("train-0", "torch", [2048], 30).puppet().open()
    node.volcano("serve-0", "vllm", [3072], 50).puppet().open()
    node.kai(long_name, "notebook", [5120]).puppet().open()
    shown = {
        re.sub("_[0-9a-f]{12}$", "", row["name"]): (
            row["memory_limit_bytes"] // GIB,
            row["compute_limit_percent"],
        )
        for row in tenants(node.host())
    }
    assert shown == {
        "train-0_torch": (2, 30),
        "serve-0_vllm": (3, 50),
        "a-deployment-with-a-very-long-name--x2x4k_notebook": (5, None),
    }


def test_one_path_to_the_cache_in_two_containers_makes_two_tenants(node):
    for _ in range(2):
        node.hami(**{CACHE: "/tmp/cudevshr.cache"}).puppet().open()
    assert len(tenants(node.host())) == 2


def test_containers_of_different_users_take_turns_beside_hami_cores_lock(node):
    with (node.locks / "lock").open("w") as theirs:
        fcntl.flock(theirs, fcntl.LOCK_EX)
        low = node.volcano("low", CUDA_TASK_PRIORITY=2).puppet(uid=7001).open()
        high = node.hami("high", CUDA_TASK_PRIORITY=0).puppet(uid=7002).open()
        behind, ahead = keep_busy([low, high])
    assert ahead.percent > 3 * behind.percent
    assert low.said() + high.said() == []
    assert sorted(path.name for path in node.locks.iterdir()) == ["lock", "tranche"]
    assert stat.S_IMODE((node.locks / "tranche").stat().st_mode) == 0o1777
    assert sorted(row["uid"] for row in tenants(node.host())) == [7001, 7002]


def test_a_container_that_cannot_write_the_shared_directory_keeps_its_limits(node):
    node.locks.chmod(0o755)
    container = node.kai()
    first = container.puppet(uid=7001).open()
    assert_one_line(first.said(), "/tmp/vgpulock", "no turns")
    first.take(2 * GIB)
    node.locks.chmod(0o777)
    assert container.puppet(uid=7001).open().ask_for(2 * GIB) == OUT_OF_MEMORY


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_second_user_in_a_container_gets_no_second_allowance(node, layout):
    container, neighbour = (getattr(node, layout)(name=name) for name in ("first", "second"))
    node.host().puppet().open().finish()  # the simulator's files must not get the umask
    first = container.puppet("sh", "-c", 'umask 077 && exec "$0"').open()
    second = container.puppet(uid=7001)
    assert second.do("init") != SUCCESS
    assert_one_line(second.said(), "another user's CUDA processes are using share 'pod_first_")
    assert only_tenant(node.host())["uid"] == 0
    assert neighbour.puppet(uid=7001).open().said() == []

    first.finish()
    later = container.puppet(uid=7001).open()
    assert (later.memory().total, later.said()) == (4 * GIB, [])


def test_an_entrypoint_may_use_cuda_as_root_and_then_drop_to_a_user(node):
    container = node.hami()
    script = 'echo open 0 | "$0" >/dev/null && exec setpriv --reuid=7001 "$0"'
    # `run` keeps root's tenant alive for as long as the program.
    for prefix in ([], [container.tranche, "run", "--"]):
        puppet = container.puppet(*prefix, "sh", "-c", script).open()
        assert (puppet.memory().total, puppet.said()) == (4 * GIB, [])
        puppet.finish()


def test_users_who_share_only_a_mount_namespace_do_not_keep_each_other_out(node):
    host = node.bare_kai()
    for uid in (7001, 7002):
        puppet = host.puppet(uid=uid).open()
        assert (puppet.memory().total, puppet.said()) == (4 * GIB, [])


def test_a_login_with_a_clean_environment_stays_in_the_tenant(node):
    container = node.hami(percent=40)
    container.puppet().open()
    login = container.puppet(**dict.fromkeys(container.variables)).open()
    assert login.memory().total == 4 * GIB
    assert len(only_tenant(node.host())["pids"]) == 2


@pytest.mark.no_sanitizer("it needs /etc/ld.so.preload")
def test_a_login_that_cannot_find_the_variables_is_told_so(node):
    container = node.hami()
    clean = dict.fromkeys(container.variables)
    assert_one_line(container.puppet(uid=7001, **clean).open().said(), "no limit", "/overrideEnv")
    container.write("/overrideEnv", "".join(f"{k}={v}\n" for k, v in container.variables.items()))
    login = container.puppet(uid=7001, **clean).open()
    assert (login.memory().total, login.said()) == (4 * GIB, [])


@pytest.mark.parametrize(
    "text",
    [
        f"{MEMORY}_0=2g\n{COMPUTE}=20",
        f"\ufeff# ours\r\nOTHER=1\r\n\r\nexport {MEMORY}_0='2g'\r\n{COMPUTE} = 20\r\n",
    ],
    ids=["plain", "edited"],
)
def test_the_override_file_beats_the_environment(node, text):
    container = node.hami(percent=50)
    container.write("/overrideEnv", text)
    container.puppet().open()
    tenant = only_tenant(node.host())
    assert (tenant["memory_limit_bytes"], tenant["compute_limit_percent"]) == (2 * GIB, 20)


def test_a_mistake_in_the_override_file_stops_cuda_alone(node):
    container = node.hami()
    for text, *parts in [
        (f"{COMPUTE}=half\n", f"{COMPUTE} in /overrideEnv"),
        (f"A=1\n{MEMORY} 2g\n", "/overrideEnv:2"),
        ("TRANCHE_MEMORY=1G\n", "/overrideEnv:1", "TRANCHE_MEMORY"),
    ]:
        container.write("/overrideEnv", text)
        puppet = container.puppet()
        assert puppet.do("init") == INVALID_VALUE
        assert_one_line(puppet.said(), *parts)
    assert container.run("true").returncode == 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_run_in_a_container_only_tightens(node, layout):
    container = getattr(node, layout)()
    for flag in ("--memory=8G", "--priority=high", "--guarantee=50"):
        refused = container.run(container.tranche, "run", flag, "--", "true")
        assert refused.returncode == OWN_FAILURE, flag
        assert flag.split("=")[0] in refused.stderr
    inner = container.puppet(container.tranche, "run", "--memory=3G", "--").open()
    assert inner.memory().total == 3 * GIB
    inner.take(2 * GIB)
    assert container.puppet().open().ask_for(2 * GIB) == OUT_OF_MEMORY
    free = container.puppet(container.tranche, "run", "--").open()
    assert free.memory().total == 4 * GIB
    assert inner.said() + free.said() == []


def test_run_is_not_refused_on_a_card_that_the_scheduler_has_given_away(node):
    node.hami("big", mebibytes=[79 * 1024]).puppet().open()
    container = node.hami()
    result = container.run(container.tranche, "run", "--memory=3G", "--", "true")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "text", "gibibytes"),
    [
        ("limits.conf", "max-memory = 2G\n", 2),
        ("limits.conf", "max-memory = 8G\n", 4),
        ("share.conf", "name = share\nmemory = 2G\n", 2),
        ("share.conf", "name = share\nmemory = 8G\n", 4),
    ],
)
@pytest.mark.parametrize("layout", ["hami", "kai"])
def test_an_administrators_file_is_never_exceeded(node, layout, path, text, gibibytes):
    container = getattr(node, layout)()
    container.write(f"/etc/tranche/{path}", text)
    assert container.monitor().figures().total == gibibytes * GIB
    assert container.puppet().open().memory().total == gibibytes * GIB


def test_the_variables_are_no_way_past_a_ceiling_on_priority(node):
    container = node.hami(CUDA_TASK_PRIORITY=0)
    container.write("/etc/tranche/limits.conf", "max-priority = low\n")
    container.puppet().open()
    assert only_tenant(node.host())["priority"] == "low"


def test_the_variables_give_no_second_ceiling_in_another_directory(node):
    host = node.host()
    host.write("/etc/tranche/limits.conf", "max-memory = 4G\n")
    assert host.run("mkdir", "/run/tranche").returncode == 0
    run = (host.tranche, "run", "--")
    host.puppet(*run).open().take(2 * GIB)
    assert host.puppet(*run, **{MEMORY: "4g"}).open().ask_for(2 * GIB) == OUT_OF_MEMORY


def test_a_container_that_ends_leaves_the_host(node):
    container, host = node.hami(), node.host()
    container.puppet().open()
    assert len(tenants(host)) == 1
    container.stop()
    assert eventually(lambda: tenants(host) == [])


def test_the_nodes_exporter_gives_each_card_its_limits(node):
    node.machine.env["TRANCHE_SIM_GPUS"] = "2"
    container = node.hami(mebibytes=[2048, 3072], percent=50, **{f"{COMPUTE}_1": 25})
    for ordinal in range(2):
        container.puppet().open(ordinal)
    exporter = Exporter(node.machine, env={"TRANCHE_STATE_DIR": node.locks / "tranche"})
    page = exporter.scrape()
    assert page.by("gpu", "tranche_tenant_memory_limit_bytes") == {"0": 2 * GIB, "1": 3 * GIB}
    assert page.by("gpu", "tranche_tenant_compute_limit_ratio") == {"0": 0.5, "1": 0.25}


def test_a_node_with_state_of_its_own_says_where_the_containers_are(node):
    node.hami().puppet().open()
    host = node.host()
    host.run("mkdir", "/run/tranche")
    shown = host.run(host.tranche, "status")
    assert "pod_main" not in shown.stdout
    assert_one_line(shown.stderr.splitlines(), "TRANCHE_STATE_DIR=/tmp/vgpulock/tranche")


def test_only_the_node_may_raise_a_containers_limit(node):
    container, host = node.kai(), node.host()
    puppet = container.puppet().open()
    words = (host.tranche, "set", only_tenant(host)["name"], "--memory=6G")
    assert container.run(*words).returncode == OWN_FAILURE
    assert puppet.memory().total == 4 * GIB
    assert host.run(*words).returncode == 0
    assert puppet.memory().total == 6 * GIB
