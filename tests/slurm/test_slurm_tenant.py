"""What a job's programs get from the prolog's variables, beside the administrator's files."""

import pytest
from slurm_support import Slurm, assert_refused, share_of
from tenant_support import GIB, Puppet, eventually, only_tenant, run_prefix, tenants


@pytest.fixture
def slurm(machine, host):
    return Slurm(machine)


def test_a_job_is_one_tenant_with_its_id(machine, slurm):
    card = Puppet(machine).open().memory().total
    env = slurm.launch().env
    first = Puppet(machine, env=env).open()
    first.take(20 * GIB)
    raised = {"TRANCHE_MEMORY": "100%", "TRANCHE_NAME": "mine", "TRANCHE_STATE_DIR": "/run/other"}
    second = Puppet(machine, env=env | raised).open()
    assert first.memory().total == second.memory().total == card * 3 // 8
    assert second.ask_for(20 * GIB) != 0
    nested = Puppet(machine, run_prefix(machine, "--name=eval", "--memory=2G"), env=env).open()
    assert nested.memory().total == 2 * GIB
    assert {t["name"]: (t["parent"], t["hpc_job"]) for t in tenants(machine)} == {
        "slurm-42": (None, "42"),
        "mine@slurm-42": ("slurm-42", "42"),
        "eval@slurm-42": ("slurm-42", "42"),
    }
    assert "37.5%" in machine.run(machine.tranche, "limits", env=env).stdout
    rows = [line.split() for line in machine.run(machine.tranche, "status").stdout.splitlines()]
    titles = next(row for row in rows if row[-1:] == ["JOB"])
    assert rows[rows.index(titles) + 1][-1] == "42"
    assert first.said() == []


def test_the_tenant_lasts_as_long_as_the_task(machine, slurm):
    task = machine.start("cat")
    env = slurm.launch(SLURM_TASK_PID=task.pid).env
    assert (only_tenant(machine)["hpc_job"], only_tenant(machine)["attached"]) == ("42", False)
    edited = env | {"TRANCHE_JOB_SHARE": env["TRANCHE_JOB_SHARE"].replace("37.5", "100")}
    puppet = Puppet(machine, env=edited).open()
    assert puppet.memory().total < 30 * GIB
    puppet.finish()
    assert only_tenant(machine)["memory_peak_bytes"] > 0
    task.kill()
    task.wait()
    assert eventually(lambda: not tenants(machine), 30)


@pytest.mark.parametrize("setting", ["cap = yes", "CAP=True\r", "cap = 'on' # of time", "cap = 1"])
def test_the_limits_file_gives_the_total_and_the_cap(host, slurm, setting):
    host.limits(f"[slurm]\nshards-per-gpu = 6\n{setting}\n")
    assert share_of(slurm.launch())["compute"] == "50%"
    assert slurm.asked() == ["--details show job 42"]
    assert "capped at their shards" in slurm.machine.run(slurm.machine.tranche, "limits").stdout
    host.limits("[slurm]\ncap = no\n")
    assert "compute" not in share_of(slurm.launch())


def test_with_a_total_the_step_stands_in_for_a_silent_controller(host, slurm):
    host.limits("[slurm]\nshards-per-gpu = 8\n")
    slurm.write("job", "")
    task = slurm.launch(2)
    assert share_of(task)["memory"] == "25%"
    assert "2 shards are taken for the job's" in task.printed[0]


def test_ceilings_bind_a_job(machine, host, slurm):
    host.limits("max-memory = 4G\nmax-guarantee = 10%\n")
    task = slurm.launch()
    assert "37.5% is lowered to 10%" in task.printed[0]
    assert Puppet(machine, env=task.env).open().memory().total == 4 * GIB
    assert only_tenant(machine)["guarantee_percent"] == 10


def test_the_ceiling_on_guarantees_is_for_all_jobs(machine, host, slurm):
    host.limits("max-guarantee = 50%\n")
    env = slurm.launch().env
    for job in ("42", "43"):
        share = env["TRANCHE_JOB_SHARE"].replace("42", job)
        Puppet(machine, env=env | {"TRANCHE_JOB_SHARE": share}).open().take(GIB)
    assert [t["guarantee_percent"] for t in tenants(machine)] == [37.5, 12.5]


def test_a_mistake_in_the_file_fails_only_jobs_with_shards(host, slurm):
    host.limits("[slurm]\ncap = 50%\n")
    assert_refused(slurm.launch(), "limits.conf:2", "yes or no")
    assert slurm.launch(None).code == 0


def test_a_share_file_is_not_replaced(machine, host, slurm):
    env = slurm.launch().env
    host.share("box", memory="2G")
    assert Puppet(machine, env=env).open().memory().total == 2 * GIB
    assert_refused(slurm.launch(), "share.conf")


@pytest.mark.parametrize("text", ["", "name=a memory=8", "name=a", "name=a job=1 state-dir=/run/x"])
def test_a_damaged_variable_fails_cuda(machine, host, text):
    env = {"LD_PRELOAD": machine.library, "TRANCHE_JOB_SHARE": text}
    result = machine.run(machine.build / "tests/tenant/puppet", env=env, input="open 0\n")
    assert result.returncode != 0
    assert result.stderr.startswith("tranche: TRANCHE_JOB_SHARE")
