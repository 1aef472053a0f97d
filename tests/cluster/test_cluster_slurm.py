"""Real Slurm, with `tranche` itself as its TaskProlog and an unprivileged user's jobs."""

import re
import uuid

import pytest
from cluster_support import require
from tenant_support import BLOCK, GIB, OUT_OF_MEMORY, Busy, Puppet, assert_near_cap, tenants

USER = "researcher"
LIMITS = "/etc/tranche/limits.conf"
# The simulator's `work` kernel runs for a millisecond with this many.
ITERATIONS = 500_000

SLURM_CONF = """\
ClusterName=sandbox
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
StateSaveLocation=/var/lib/slurmctld
SlurmdSpoolDir=/var/lib/slurmd
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
GresTypes=gpu,shard
TaskProlog={tranche}
NodeName=node1 NodeAddr=127.0.0.1 CPUs=8 Gres={gres}
PartitionName=all Nodes=node1 Default=YES State=UP
"""
ONE_GPU = "Name=gpu File=/run/gpu0 Flags=nvidia_gpu_env\nName=shard Count=8\n"
UNLIKE_GPUS = """\
Name=gpu Type=small File=/run/gpu0 Flags=nvidia_gpu_env
Name=gpu Type=large File=/run/gpu1 Flags=nvidia_gpu_env
NodeName=node[1-2] Name=shard Type=large Count=10 File=/run/gpu1
NodeName=node[1-2] Name=shard Type=small Count=4 File=/run/gpu0
"""


def start_slurm(node, gres, gres_conf):
    require("munged", "slurmctld", "slurmd", "srun", "busybox")
    node.add_user(USER)
    node.write("/etc/slurm/slurm.conf", SLURM_CONF.format(tranche=node.tranche, gres=gres))
    node.write("/etc/slurm/gres.conf", gres_conf)
    node.write("/run/munge/key", uuid.uuid4().hex * 4, mode=0o600)
    node.output("mkdir", "/var/lib/munge", "/var/lib/slurmctld", "/var/lib/slurmd")
    node.output("install", "-d", "-m", "1777", node.state)
    for gpu in ("/run/gpu0", "/run/gpu1"):
        node.output("cp", "-a", "/dev/null", gpu)
    node.daemon("munged", "munged", "--foreground", "--key-file=/run/munge/key")
    node.wait_until(lambda: node.exists("/run/munge/munge.socket.2"), "munged")
    node.daemon("slurmctld", "slurmctld", "-D")
    node.daemon("slurmd", "slurmd", "-D")
    node.wait_until(lambda: node.run("sinfo", "-h", "-o%t").stdout == "idle\n", "an idle node")
    return node


@pytest.fixture(scope="module")
def cluster(module_sandbox):
    return start_slurm(module_sandbox, "gpu:1,shard:8", ONE_GPU)


@pytest.fixture
def node(cluster):
    yield cluster
    cluster.output("scancel", "--partition=all")
    cluster.wait_until(lambda: not cluster.output("squeue", "-h"), "the jobs' end")
    cluster.wait_until(lambda: not tenants(cluster), "the tenants' end")
    cluster.output("rm", "-f", LIMITS)


def as_user(node, *command, **options):
    return node.run(*command, user=USER, cwd="/var/tmp", **options)


def by_srun(node, *words, env=None):
    return Puppet(node, ["srun", "--quiet", *words], env, user=USER, cwd="/var/tmp").open()


def by_sbatch(node, *flags, prefix="exec"):
    """The puppet is a batch job's command, and talks to us through two named pipes."""
    pipe = f"/var/tmp/{uuid.uuid4().hex}"
    script = f"""mkfifo {pipe}.in {pipe}.out
        sbatch --quiet {" ".join(flags)} --wrap "{prefix} $0 <{pipe}.in >{pipe}.out" || exit
        cat {pipe}.out & exec cat >{pipe}.in"""
    return Puppet(node, ["sh", "-c", script], user=USER, cwd="/var/tmp").open()


def card_bytes(node):
    puppet = Puppet(node).open()
    total = puppet.memory().total
    puppet.finish()
    return total


def assert_can_fill(puppet, quota_bytes):
    """By allocating, and not only by what the quota is said to be."""
    held = puppet.used() + puppet.fill()
    assert quota_bytes - BLOCK <= held <= quota_bytes
    assert puppet.ask_for(2 * BLOCK) == OUT_OF_MEMORY


def work_done(*puppets):
    for milliseconds in (500, 2000):
        for puppet in puppets:
            puppet.send("keep_busy", "main-stream", ITERATIONS, milliseconds)
        results = [Busy(*puppet.receive()) for puppet in puppets]
    return [result.percent for result in results]


@pytest.mark.parametrize("submit", [by_srun, by_sbatch])
def test_jobs_of_3_and_4_shards_get_those_shares(node, submit):
    card = card_bytes(node)
    three, four = (submit(node, f"--gres=shard:{count}") for count in (3, 4))
    assert_can_fill(three, card * 3 // 8)
    assert_can_fill(four, card * 4 // 8)

    less, more = work_done(three, four)
    print(f"together: {less:.1f}% and {more:.1f}%")
    # Equal turns would give 1. Guarantees with the rest split equally give 43.75 to 56.25.
    assert 0.62 < less / more < 0.9
    (alone,) = work_done(three)
    assert alone > 1.3 * less

    jobs = sorted(node.output("squeue", "-h", "-o%i").split(), key=int)
    shown = {t["hpc_job"]: (t["name"], t["user"], t["guarantee_percent"]) for t in tenants(node)}
    assert shown == {
        job: (f"slurm-{job}", USER, percent) for job, percent in zip(jobs, (37.5, 50), strict=True)
    }


def test_the_metrics_carry_the_jobs_id(node):
    by_srun(node, "--gres=shard:3").take(GIB)
    job = node.output("squeue", "-h", "-o%i").strip()
    exporter = node.daemon("exporter", node.tranche, "exporter", "-a", "127.0.0.1:9400")
    scrape = ["busybox", "wget", "-qO-", "http://127.0.0.1:9400/metrics"]
    page = node.wait_until(lambda: node.run(*scrape).stdout, "the exporter")
    exporter.terminate()
    series = [line for line in page.splitlines() if line.startswith("tranche_tenant_")]
    assert all(f'hpc_job="{job}"' in line for line in series)
    assert [line.split()[-1] for line in series if "_guarantee_ratio" in line] == ["0.375"]


def test_a_cap_holds_on_an_idle_gpu(node):
    node.write(LIMITS, "[slurm]\ncap = yes\n")
    (percent,) = work_done(by_srun(node, "--gres=shard:3"))
    print(f"capped: {percent:.1f}%")
    assert_near_cap(percent, 37.5)


def test_steps_share_their_jobs_tenant(node):
    card = card_bytes(node)
    said = as_user(node, "salloc", "--no-shell", "--ntasks=2", "--gres=shard:4").stderr
    job = re.search(r"allocation (\d+)", said)[1]
    step = [f"--jobid={job}", "--overlap", "--ntasks=1"]
    # The smaller step comes first, and must not set the job's size.
    small = by_srun(node, *step, "--gres=shard:1")
    assert_can_fill(small, card // 8)
    whole = by_srun(node, *step)
    assert whole.used() > card // 8
    assert_can_fill(whole, card // 2)
    assert {(t["name"], t["parent"], t["hpc_job"]) for t in tenants(node)} == {
        (f"slurm-{job}", None, job),
        (f"step-0@slurm-{job}", f"slurm-{job}", job),
    }


def test_all_tasks_of_a_step_are_one_tenant(node):
    client = f"(echo open 0; sleep 600) | {node.build}/tests/tenant/puppet"
    node.start("srun", "--ntasks=3", "--gres=shard:2", "sh", "-c", client, user=USER)
    node.wait_until(lambda: [len(t["pids"]) for t in tenants(node)] == [3], "three in a tenant")


def test_srun_inside_sbatch_with_nothing_exported(node):
    simulator = " ".join(f"{k}={node.env[k]}" for k in ("LD_LIBRARY_PATH", "TRANCHE_SIM_DIR"))
    step = f"srun --export=NONE --gres=shard:2 /usr/bin/env {simulator}"
    puppet = by_sbatch(node, "--export=NONE", "--gres=shard:4", prefix=step)
    assert_can_fill(puppet, card_bytes(node) // 4)


def test_each_task_of_an_array_is_a_tenant_before_it_reaches_cuda(node):
    as_user(node, "sbatch", "--array=1-2", "--gres=shard:2", "--wrap=sleep 600")
    node.wait_until(lambda: len(tenants(node)) == 2, "two tenants")
    ids = node.output("squeue", "-h", "-o%A").split()
    assert {(t["hpc_job"], t["attached"]) for t in tenants(node)} == {(id, False) for id in ids}


def test_a_job_can_tighten_its_limits_and_not_raise_them(node):
    card = card_bytes(node)
    job = ["--gres=shard:2"]
    brought = by_srun(node, *job, env={"TRANCHE_MEMORY": "2G"})
    assert brought.memory().total == 2 * GIB
    later = ["env", "TRANCHE_MEMORY=70G", "TRANCHE_NAME=other", "TRANCHE_STATE_DIR=/var/tmp/other"]
    assert_can_fill(by_srun(node, *job, *later), card // 4)
    nested = by_srun(node, *job, node.tranche, "run", "--memory=3G", "--")
    assert nested.memory().total == 3 * GIB

    for attempt in ("run --memory 50% -- true", "set slurm-$SLURM_JOB_ID --memory 50%"):
        result = as_user(node, "srun", *job, "sh", "-c", f"{node.tranche} {attempt}")
        assert result.returncode == 125
        assert "25%" in result.stderr


@pytest.mark.parametrize("flags", [["--gres=gpu:1"], []], ids=["whole-gpu", "no-gpu"])
def test_other_jobs_are_left_alone(node, flags):
    # As for a job that a job with shards submitted.
    inherited = {"SLURM_SHARDS_ON_NODE": 3, "TRANCHE_JOB_SHARE": "name=slurm-0 job=0 memory=1%"}
    result = as_user(node, "srun", *flags, "env", env=inherited)
    assert result.returncode == 0, result
    assert not re.search("^(LD_PRELOAD|TRANCHE_JOB|tranche:)", result.stdout, re.M)


def test_tranche_typed_in_a_job_is_no_prolog(node):
    result = as_user(node, "srun", "--gres=shard:1", "sh", "-c", f"{node.tranche} 2>&1 | cat")
    assert result.stdout.startswith("Usage: tranche COMMAND")


@pytest.mark.parametrize("command", ["srun echo ran", "sbatch -QW -o out --wrap 'echo ran'"])
def test_a_failed_prolog_fails_the_job_and_says_why(node, command):
    node.write(LIMITS, "[slurm]\nshards-per-gpu = 2\n")
    script = f": >out; {command.replace(' ', ' --gres=shard:3 ', 1)}; code=$?; cat out; exit $code"
    result = as_user(node, "sh", "-c", script)
    assert result.returncode == 125
    assert "tranche: the job has 3 shards of a GPU that has 2" in result.stdout
    assert "ran" not in result.stdout.split()
    assert node.output("sinfo", "-h", "-o%E") == "none\n"


def test_gpus_with_different_counts_of_shards(sandbox):
    sandbox.env["TRANCHE_SIM_GPUS"] = 2
    node = start_slurm(sandbox, "gpu:small:1,gpu:large:1,shard:small:4,shard:large:10", UNLIKE_GPUS)
    card = card_bytes(node)
    # Each of the two fits on one GPU only.
    assert_can_fill(by_srun(node, "--gres=shard:8"), card * 8 // 10)
    assert_can_fill(by_srun(node, "--gres=shard:3"), card * 3 // 4)
    assert {t["guarantee_percent"]: t["gpu_index"] for t in tenants(node)} == {80: 1, 75: 0}
