"""What the prolog makes of Slurm's variables, answers and gres.conf."""

import shutil
import socket

import pytest
from slurm_support import JOB, Slurm, assert_refused, share_of


@pytest.fixture
def slurm(machine):
    return Slurm(machine)


def test_shards_become_memory_and_a_guarantee(slurm):
    task = slurm.launch()
    limits = {"memory": "37.5%", "guarantee": "37.5%"}
    assert share_of(task) == {"name": "slurm-42", "job": "42"} | limits
    assert task.env.keys() == {"TRANCHE_JOB_SHARE", "LD_PRELOAD"}
    assert task.env["LD_PRELOAD"] == str(slurm.machine.library)
    assert task.printed == []
    assert share_of(slurm.launch(flags=["--cap"])) == share_of(task) | {"compute": "37.5%"}


@pytest.mark.parametrize(
    ("job", "node", "percent"),
    [
        ("shard:h100:3(IDX:1)", "gpu:h100:2(S:0,1),shard:h100:24(S:0-1)", "25%"),
        ("nic:1(IDX:0),shard:3(IDX:0)", "nic:2,gpu:a:1,gpu:b:1,shard:a:6,shard:b:6", "50%"),
        ("shard:a:0(IDX:),shard:b:3(IDX:1)", "gpu:a:1,gpu:b:1,shard:a:6,shard:b:6", "50%"),
        ("shard:3(IDX:0)", "gpu,shard:9", "33.3333%"),
        ("shard:3(IDX:0)", "gpu:1,shard:3K", "0.0976%"),
        ("shard:3(IDX:0)", "gpu:2,shard:7", "100%"),
        ("shard:3(IDX:1)", "gpu:2,shard:7", "75%"),
    ],
)
def test_the_total_is_the_nodes_for_each_gpu(slurm, job, node, percent):
    slurm.job(job)
    slurm.node(node)
    assert share_of(slurm.launch())["memory"] == percent


def test_a_newer_slurm_gives_the_total_with_the_job(slurm):
    slurm.job("shard:a100:3(0/8,3/4)")
    assert share_of(slurm.launch())["memory"] == "75%"
    assert slurm.asked() == ["--details show job 42"]


def test_over_several_gpus_the_smallest_share_applies(slurm):
    slurm.job("shard:6(2/8,0/8,4/16)")
    even = slurm.launch(6)
    assert (share_of(even)["memory"], even.printed) == ("25%", [])
    slurm.job("shard:6(4/8,2/8)")
    uneven = slurm.launch(6)
    assert share_of(uneven)["memory"] == "25%"
    assert "unevenly" in uneven.printed[0]
    assert slurm.launch(6, SLURM_LOCALID=1).printed == []


@pytest.mark.parametrize(
    ("node", "percent"), [("rack2n09", "12.5%"), ("login", "12.5%"), ("node3", "37.5%")]
)
def test_each_node_has_its_own_line(slurm, node, percent):
    assert share_of(slurm.launch(1, SLURMD_NODENAME=node))["memory"] == percent


@pytest.mark.parametrize("node", ["rack2n9", "rack3n09", "node", "node11"])
def test_a_node_outside_the_job_is_refused(slurm, node):
    assert_refused(slurm.launch(SLURMD_NODENAME=node), f"'{node}' in job 42")


def test_a_heterogeneous_job_is_found_among_others(slurm):
    stranger = JOB.format("shard:7(IDX:0)").replace("JobId=42", "JobId=420 ArrayJobId=42")
    part = JOB.format("shard:2(IDX:0)").replace("JobId=42", "JobId=43 HetJobId=42")
    slurm.write("job", f"{stranger}\n{part}")
    assert share_of(slurm.launch(2))["memory"] == "25%"


UNLIKE = "Name=shard Count=4 File=/dev/nvidia10\nName=shard Count=12 File=/dev/nvidia2\n"


@pytest.mark.parametrize(
    ("gres_conf", "percent"),
    [
        ("Name=gpu File=/dev/nvidia[0-1]\nName=shard Count=16\n", "37.5%"),
        (UNLIKE, "75%"),
        (UNLIKE.replace("\n", " # Count=1\r\n\r\n").lower(), "75%"),
        (UNLIKE.replace(" ", " \\\n\t").rstrip(), "75%"),
        ("# Name=shard Count=3 File=/dev/nvidia0\nInclude more.conf\n", "75%"),
        (f"NodeName=node[2-9] Name=shard Count=1 File=/dev/nvidia0\n{UNLIKE}", "75%"),
        ('AutoDetect=nvml\nName=shard Count=12 File="/dev/nvidia[0,1]"', "50%"),
        ("Name=shard Count=16 File=/dev/nvidia1", "18.75%"),
    ],
)
def test_gres_conf_gives_each_gpu_its_count(slurm, gres_conf, percent):
    slurm.job("shard:3(IDX:1)")
    slurm.node("gpu:a:1,gpu:b:1,shard:a:12,shard:b:4")
    slurm.write("gres.conf", gres_conf)
    slurm.write("more.conf", UNLIKE)
    assert share_of(slurm.launch())["memory"] == percent


@pytest.mark.parametrize(("index", "percent"), [(0, "25%"), (1, "37.5%")])
def test_gpus_with_no_type_may_be_given_equal_counts(slurm, index, percent):
    slurm.job(f"shard:3(IDX:{index})")
    slurm.node("gpu:2,shard:16")
    slurm.write("gres.conf", UNLIKE)
    assert share_of(slurm.launch())["memory"] == percent


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("gres.conf", f"AutoDetect=nvml\n{UNLIKE}", "different counts"),
        ("gres.conf", "Include gres.conf", "includes more than"),
        ("gres.conf", "Include gone.conf", "gone.conf: No such file"),
        ("gres.conf", "Name=shard Count=many File=/dev/nvidia0", "Count=many"),
        ("gres.conf", "Name=shard Count=8 File=/dev/nvidia[0-999999999]", "cannot read the shards"),
        ("gres.conf", "Name=shard Count=8 File=a[0-999999999][0-999999999][]", "cannot read the"),
        ("gres.conf", "Include /dev/zero", "/dev/zero is larger than 16 MiB"),
        ("node", "Gres=gpu:1" + 2 * ",shard:2097153K", "more GPUs or shards than"),
        ("node", "Gres=(null)", "no shards on this node"),
        ("node", "Gres=gpu:2,shard:4", "3 shards of a GPU that has 2"),
        ("job", JOB.format("shard(CNT:3)"), "which GPU"),
        ("job", "", "gave no answer"),
    ],
)
def test_no_share_is_guessed(slurm, name, text, cause):
    slurm.node("gpu:2,shard:16")
    slurm.write(name, text)
    assert_refused(slurm.launch(), cause)


def test_a_list_of_nodes_is_not_spelt_out(slurm):
    slurm.write("job", JOB.format("shard:3(IDX:0)").replace("[1-3]", "[1-999999999]x[1-999999999]"))
    assert share_of(slurm.launch(SLURMD_NODENAME="node999999999x7"))["memory"] == "37.5%"
    assert_refused(slurm.launch(SLURMD_NODENAME="node07x7"), "does not list the node")


def test_the_largest_answer_and_gres_conf(slurm):
    most = 16 << 20
    slurm.write("job", JOB.format("shard:3(IDX:0)").ljust(most, "x"))
    slurm.write("gres.conf", "#" * most)
    assert share_of(slurm.launch())["memory"] == "37.5%"
    slurm.write("gres.conf", "#" * (most + 1))
    assert_refused(slurm.launch(), "gres.conf is larger than 16 MiB")
    slurm.write("scontrol", "#!/bin/sh\nexec /usr/bin/yes\n")
    assert_refused(slurm.launch(), "scontrol's answer is larger than 16 MiB")


def test_without_scontrol_the_task_fails(slurm):
    slurm.scontrol.write_text("#!/bin/sh\necho 'no controller\nexport A=1' >&2; exit 1")
    task = slurm.launch()
    assert_refused(task, "'scontrol show job 42' failed: no controller")
    assert task.env == {}
    slurm.scontrol.unlink()
    assert_refused(slurm.launch(), slurm.scontrol, "--scontrol")


def test_the_node_is_the_host_unless_slurm_names_it(slurm):
    host = socket.gethostname().split(".")[0]
    slurm.write("job", f"JobId=42\n Nodes={host} GRES=shard:3(3/8)\n")
    assert share_of(slurm.launch(SLURMD_NODENAME=None))["memory"] == "37.5%"


def test_with_the_total_it_runs_by_hand_and_needs_no_controller(slurm):
    slurm.scontrol.unlink()
    unset = dict.fromkeys(["SLURMD_NODENAME", "SLURM_STEP_ID", "SLURM_CONF"])
    assert_refused(slurm.launch(**unset), "give --shards-per-gpu")
    assert share_of(slurm.launch(flags=["--shards-per-gpu=12"], **unset))["memory"] == "25%"


@pytest.mark.parametrize("text", ["0", "-8", "8x", ""])
def test_a_bad_total_is_refused(slurm, text):
    assert_refused(slurm.launch(flags=["--shards-per-gpu", text]), "--shards-per-gpu")


def test_a_job_with_no_shards_is_left_alone(slurm):
    own = {"TRANCHE_MEMORY": "1G"}
    assert slurm.launch(None, **own) == (0, own, [])
    assert slurm.asked() == []
    slurm.job("gpu:1(IDX:0)")
    assert slurm.launch(3, **own) == (0, own, [])


def test_a_smaller_step_gets_its_own_share(slurm):
    task = slurm.launch(1)
    assert share_of(task)["memory"] == "37.5%"
    step = {"TRANCHE_NAME": "step-5", "TRANCHE_MEMORY": "12.5%", "TRANCHE_GUARANTEE": "12.5%"}
    assert step.items() <= task.env.items()

    brought = slurm.launch(1, TRANCHE_MEMORY="90%", TRANCHE_COMPUTE="10").env
    assert [brought[f"TRANCHE_{limit}"] for limit in ("MEMORY", "COMPUTE", "GUARANTEE")] == [
        "12.5%",
        "10",
        "10%",
    ]
    assert slurm.launch(1, TRANCHE_MEMORY="5%").env["TRANCHE_MEMORY"] == "5%"


def test_what_a_step_submits_does_not_keep_its_limits(slurm):
    inherited = slurm.launch(1).env | {"TRANCHE_GUARANTEE": "7%", "LD_PRELOAD": None}
    later = {"TRANCHE_GUARANTEE": "7%", "LD_PRELOAD": None}
    assert slurm.launch(None, SLURM_JOB_ID="43", **inherited).env == later
    # As for `srun --gres=none` in the same job.
    assert slurm.launch(None, **inherited).env.keys() == {*later, "TRANCHE_JOB_SHARE"}


@pytest.mark.no_sanitizer("its runtime would be preloaded too")
def test_other_preloads_are_kept(slurm):
    task = slurm.launch(LD_PRELOAD="libm.so.6 /old/libtranche.so")
    assert task.env["LD_PRELOAD"] == f"{slurm.machine.library}:libm.so.6"


@pytest.mark.no_sanitizer("its runtime would be preloaded too")
@pytest.mark.parametrize(
    "variable",
    ["SLURM_JOB_ID", "SLURMD_NODENAME", "SLURM_SHARDS_ON_NODE", "SLURM_LOCALID", "LD_PRELOAD"],
)
def test_a_line_break_in_a_value_makes_no_command(slurm, variable):
    task = slurm.launch(**{variable: "3\nunset\tA\nexport\tA=1"})
    assert_refused(task, r"3\x0aunset")


def test_a_missing_library_fails_the_task(slurm):
    program = slurm.directory / "bin" / "tranche"
    program.parent.mkdir()
    shutil.copy(slurm.machine.tranche, program)
    assert_refused(slurm.launch(program=program), slurm.directory / "lib" / "libtranche.so")


def test_outside_slurm_it_says_what_it_is_for(machine):
    result = machine.run(machine.tranche, "slurm-prolog", env={"SLURM_JOB_ID": None})
    assert (result.returncode, result.stdout) == (125, "")
    assert "TaskProlog in slurm.conf" in result.stderr
