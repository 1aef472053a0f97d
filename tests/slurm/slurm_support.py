"""Plays slurmstepd: runs the prolog against a stand-in for scontrol, and obeys what it prints."""

from collections import namedtuple

Task = namedtuple("Task", "code env printed")

JOB = """\
JobId=42 JobName=GRES=shard:8(IDX:0) Nodes=node1
   UserId=ana(1001) GroupId=ana(1001) MCS_label=N/A
   NumNodes=1 NumCPUs=1 NumTasks=1 CPUs/Task=1 ReqB:S:C:T=0:0:*:*
   JOB_GRES=shard:99
     Nodes=login,rack[1-2]n[08-10] CPU_IDs=0 Mem=0 GRES=shard:1(IDX:0)
     Nodes=node[1-3] CPU_IDs=0-1 Mem=0 GRES={}
   TresPerNode=gres:shard:99
"""
NODE = """\
NodeName=node1 Arch=x86_64 CoresPerSocket=1
   Gres={}
   GresDrain=N/A
   GresUsed=gpu:0(IDX:N/A),shard:1(IDX:0)
"""
SCONTROL = """\
#!/bin/sh
echo "$*" >>"{0}/asked"
exec /bin/cat "{0}/$3"
"""


class Slurm:
    def __init__(self, machine):
        self.machine = machine
        self.directory = machine.scratch / "slurm"
        self.directory.mkdir()
        self.scontrol = self.directory / "scontrol"
        self.scontrol.write_text(SCONTROL.format(self.directory))
        self.scontrol.chmod(0o755)
        self.job("shard:3(IDX:0)")
        self.node("gpu:1,shard:8")

    def write(self, name, text):
        (self.directory / name).write_bytes(text.encode())

    def job(self, gres):
        self.write("job", JOB.format(gres))

    def node(self, gres):
        self.write("node", NODE.format(gres))

    def asked(self):
        log = self.directory / "asked"
        return log.read_text().splitlines() if log.exists() else []

    def launch(self, shards=3, flags=(), program=None, **variables):
        env = {
            "SLURM_JOB_ID": "42",
            "SLURM_STEP_ID": "5",
            "SLURMD_NODENAME": "node1",
            "SLURM_CONF": self.directory / "slurm.conf",
            "SLURM_SHARDS_ON_NODE": shards,
            "SLURM_TASK_PID": None,
        } | variables
        command = [program or self.machine.tranche, "slurm-prolog", "--scontrol", self.scontrol]
        result = self.machine.run(*command, *flags, env=env)
        kept = {k: v for k, v in variables.items() if not k.startswith("SLURM")}
        printed = []
        # Slurm reads both streams from one pipe.
        for line in (result.stdout + result.stderr).split("\n"):
            verb, _, rest = line.partition(" ")
            if verb == "export":
                kept.update([rest.split("=", 1)])
            elif verb == "unset":
                del kept[rest]
            elif verb == "print":
                printed.append(rest)
        return Task(result.returncode, kept, printed)


def share_of(task):
    assert task.code == 0, task.printed
    return dict(word.split("=") for word in task.env["TRANCHE_JOB_SHARE"].split())


def assert_refused(task, *parts):
    assert task.code == 125
    (line,) = task.printed
    assert line.startswith("tranche: ")
    for part in parts:
        assert str(part) in line
