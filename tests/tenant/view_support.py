"""Starts the monitor (see monitor/monitor.c), and reads what NVML shows it."""

from collections import namedtuple

from tenant_support import SUCCESS, Puppet, run_prefix, tenants

UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, INSUFFICIENT_SIZE = 1, 2, 3, 7
MEMORY_V2, DETAIL_LIST_V1 = 0x02000028, 0x01000018
NO_INSTANCE = 0xFFFFFFFF
ROOM = 32
KINDS = ["Compute", "Graphics", "MPSCompute"]
FORMS = ["", "_v2", "_v3", "details"]

Figures = namedtuple("Figures", "total used free reserved")
Listing = namedtuple("Listing", "result count entries")
Entry = namedtuple("Entry", "pid used gpu_instance compute_instance")


class Monitor(Puppet):
    def __init__(self, machine, *flags, env=None, **options):
        """Started by `tranche run FLAGS`, or directly if there are none."""
        program = machine.build / "tests" / "tenant" / "monitor" / "monitor"
        prefix = run_prefix(machine, *flags) if flags else []
        # The puppet's path becomes an argument, which the monitor ignores.
        super().__init__(machine, [*prefix, program], env=env, **options)
        assert self.do("start") == SUCCESS
        assert self.do("choose", 0) == SUCCESS

    def figures(self):
        """The second form's figures, once they add up and the first form agrees."""
        result, *numbers, version = self.do("memory_v2", MEMORY_V2)
        shown = Figures(*numbers)
        assert (result, version) == (SUCCESS, MEMORY_V2)
        assert shown.total == shown.used + shown.free + shown.reserved
        old = [SUCCESS, shown.total, shown.used + shown.reserved, shown.free]
        assert self.do("memory", 1) == old
        return shown

    def listing(self, kind="Compute", form="_v3", room=ROOM, has_array=True):
        if form == "details":
            words = ("details", DETAIL_LIST_V1, KINDS.index(kind))
        else:
            words = ("list", f"nvmlDeviceGet{kind}RunningProcesses{form}")
        result, count, *rest = self.do(*words, room, int(has_array))
        return Listing(result, count, [Entry(*rest[i : i + 4]) for i in range(0, len(rest), 4)])

    def processes(self, kind="Compute", form="_v3"):
        """PID -> bytes."""
        listing = self.listing(kind, form)
        assert listing.result == SUCCESS
        shown = {entry.pid: entry.used for entry in listing.entries}
        assert len(shown) == listing.count
        return shown


def alone(machine, **variables):
    """A monitor with the library alone."""
    return Monitor(machine, env={"LD_PRELOAD": machine.library, **variables})


def tenant_named(machine, name):
    (tenant,) = [tenant for tenant in tenants(machine) if tenant["name"] == name]
    return tenant
