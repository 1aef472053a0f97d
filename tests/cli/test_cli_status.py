"""`status`, as text and as JSON."""

import fcntl
import json
import os
import pwd
import shutil
import signal
import struct
import subprocess
import termios
import time

import pytest
from cli_support import (
    GIB,
    MIB,
    assert_refused,
    hold,
    overwrite,
    records,
    release,
    start_client,
    status,
    table,
    tenants_inside,
    without_driver,
    write_use,
)


def tenant_rows(machine):
    return table(machine, "TENANT")


def test_gpus_are_those_of_nvml_in_its_order(machine):
    machine.env |= {"TRANCHE_SIM_GPUS": "3", "CUDA_VISIBLE_DEVICES": "1"}
    snapshot = status(machine)
    assert snapshot["tenants"] == []
    assert [gpu["index"] for gpu in snapshot["gpus"]] == [0, 1, 2]
    assert len({gpu["uuid"] for gpu in snapshot["gpus"]}) == 3
    text = machine.run(machine.tranche, "status").stdout
    for gpu in snapshot["gpus"]:
        assert gpu["uuid"] in text
        assert gpu["name"] in text
        assert gpu["memory_total_bytes"] > 79 * GIB
    assert not machine.state.exists()


def test_use_is_unknown_until_a_process_attaches(machine):
    hold(machine, "--name=t", "--compute=33.3")
    snapshot = status(machine)
    assert snapshot["tenants"] == [
        {
            "name": "t",
            "user": pwd.getpwuid(os.geteuid()).pw_name,
            "uid": os.geteuid(),
            "parent": None,
            "attached": False,
            "state": "running",
            "gpu_uuid": snapshot["gpus"][0]["uuid"],
            "gpu_index": 0,
            "mig_index": None,
            "pids": [],
            "memory_limit_bytes": None,
            "memory_limit_percent": None,
            "memory_used_bytes": None,
            "memory_context_bytes": None,
            "memory_allocation_bytes": None,
            "memory_pool_reserved_bytes": None,
            "memory_pool_in_use_bytes": None,
            "memory_graph_bytes": None,
            "memory_evicted_bytes": None,
            "memory_peak_bytes": None,
            "refused_allocations": None,
            "compute_limit_percent": 33.3,
            "guarantee_percent": None,
            "priority": None,
            **dict.fromkeys(("sms_limit", "sms_asked", "sms_asked_percent", "sms_method")),
            "sms_shared": None,
            "sm_groups": None,
            "concurrent": False,
            "gpu_seconds": None,
            "throttled_seconds": None,
            "waited_seconds": None,
            "displaced_seconds": None,
            "short_of_guarantee": None,
            **dict.fromkeys(("failed_launches", "last_launch_failure", "saved_calls")),
            "hpc_job": None,
        }
    ]
    (row,) = tenant_rows(machine)
    assert (row["LIMITS"], row["COMPUTE"]) == ("never attached", "33.3%")
    assert (row["QUOTA"], row["MEMORY"], row["GPU TIME"]) == ("-", "-", "-")


def test_an_attached_tenant_shows_its_use(machine):
    hold(machine, "--name=t", "--memory=4G")
    client = start_client(machine, ["--name=t"], 0, 2 * GIB, 3 * GIB)
    (tenant,) = status(machine)["tenants"]
    assert (tenant["attached"], tenant["pids"]) == (True, [client.pid])
    assert 2 * GIB <= tenant["memory_used_bytes"] == tenant["memory_peak_bytes"] < 3 * GIB
    assert (tenant["refused_allocations"], tenant["gpu_seconds"]) == (1, 0)
    (row,) = tenant_rows(machine)
    assert (row["LIMITS"], row["QUOTA"], row["PIDS"]) == ("in force", "4 GiB", str(client.pid))

    release(client)
    (after,) = status(machine)["tenants"]
    assert (after["pids"], after["memory_used_bytes"]) == ([], 0)
    assert after["memory_peak_bytes"] == tenant["memory_peak_bytes"]


def test_use_is_broken_down_by_kind(machine):
    start_client(machine, ["--name=t", "--memory=16G"], 0)
    write_use(
        machine, "t", allocations=2 * GIB, contexts=600 * MIB, pools=GIB, graphs=4 * MIB, in_use=MIB
    )
    (tenant,) = status(machine)["tenants"]
    assert {
        "memory_used_bytes": 3 * GIB + 604 * MIB,
        "memory_context_bytes": 600 * MIB,
        "memory_allocation_bytes": 2 * GIB,
        "memory_pool_reserved_bytes": GIB,
        "memory_pool_in_use_bytes": MIB,
        "memory_graph_bytes": 4 * MIB,
    }.items() <= tenant.items()
    (row,) = tenant_rows(machine)
    assert {
        "CONTEXT+CODE": "600 MiB",
        "ALLOCATIONS": "2 GiB",
        "POOLS (IN USE)": "1 GiB (1 MiB)",
        "GRAPHS": "4 MiB",
    }.items() <= row.items()


def test_text_fits_80_columns_or_the_terminal(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    start_client(machine, ["--name=a-name-of-some-length", "--memory=70.5G", "--compute=33.3"], 0)
    hold(machine, "--memory=99%", "--oversubscribe")
    text = machine.run(machine.tranche, "status").stdout
    assert max(map(len, text.splitlines())) <= 80

    screen_fd, device_fd = os.openpty()
    fcntl.ioctl(device_fd, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
    command = [machine.tranche, "status"]
    subprocess.run(command, stdout=device_fd, env=machine.environment(), check=True)
    wide = b""
    while b"PIDS" not in wide:
        wide += os.read(screen_fd, 1 << 16)
    os.close(device_fd)
    os.close(screen_fd)
    assert any(b"USER" in line and b"PIDS" in line for line in wide.splitlines())


def test_unknown_memory_gives_unknown_promises(machine):
    (gpu,) = status(machine, env={"TRANCHE_SIM_FAIL": "nvmlDeviceGetHandleByIndex:1"})["gpus"]
    figures = [value for key, value in gpu.items() if key.endswith("_bytes")]
    assert figures == [None] * 8
    assert gpu["guaranteed_percent"] is gpu["guarantees_oversubscribed"] is gpu["unmanaged"] is None


def test_pids_are_those_on_the_gpu_or_on_none_yet(machine):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    flags = ["--name=t", "--gpu=0,1"]
    on_second, on_none = start_client(machine, flags, 1), start_client(machine, flags)
    first, second = status(machine)["tenants"]
    assert first["pids"] == [on_none.pid]
    assert second["pids"] == sorted([on_second.pid, on_none.pid])


def test_the_estimate_of_a_percentage_is_what_cuda_then_gives(machine):
    hold(machine, "--name=t", "--memory=25%")
    (before,) = status(machine)["tenants"]
    start_client(machine, ["--name=t"], 0)
    (after,) = status(machine)["tenants"]
    assert after["memory_limit_percent"] == 25
    assert after["memory_limit_bytes"] == pytest.approx(20 * GIB, rel=0.02)
    assert before["memory_limit_bytes"] == pytest.approx(after["memory_limit_bytes"], rel=0.001)


def test_tenants_are_sorted_and_leave_when_they_end(machine):
    processes = {name: hold(machine, "--name", name) for name in "cadb"}
    processes["d"].kill()
    processes["d"].wait()
    assert [tenant["name"] for tenant in status(machine)["tenants"]] == ["a", "b", "c"]


def test_it_works_with_no_driver(machine):
    hidden = without_driver()
    assert status(machine, env=hidden) == {"gpus": [], "tenants": []}
    (tenant,) = tenants_inside(machine, "--memory=25%", env=hidden)
    assert (tenant["gpu_uuid"], tenant["memory_limit_bytes"]) == (None, None)
    assert tenant["memory_limit_percent"] == 25


def test_it_sees_the_real_card_from_inside_a_tenant(machine):
    inside = machine.run(machine.tranche, "run", "--memory=1G", machine.tranche, "status", "--json")
    outside = status(machine, env={"TRANCHE_MEMORY": "wrong", "TRANCHE_NAME": "a/b"})
    (seen,), (real,) = json.loads(inside.stdout)["gpus"], outside["gpus"]
    for key in ("uuid", "memory_total_bytes", "memory_usable_bytes", "memory_used_bytes"):
        assert seen[key] == real[key]


def test_an_unusable_state_directory_is_named(machine):
    machine.state.write_text("a file")
    assert_refused(machine.run(machine.tranche, "status", "--json"), machine.state)


def test_an_unreadable_record_is_reported_beside_the_rest(machine):
    hold(machine, "--name=bad")
    (record,) = records(machine)
    hold(machine, "--name=good")
    os.truncate(record, 10)
    result = machine.run(machine.tranche, "status", "--json")
    assert result.returncode == 0
    assert [tenant["name"] for tenant in json.loads(result.stdout)["tenants"]] == ["good"]
    assert str(record) in result.stderr


@pytest.mark.parametrize("name", ['"quoted" \\ %s %n', "模型 é", "..", "-x", "n" * 63])
def test_a_valid_name_comes_back_unchanged(machine, name):
    hold(machine, f"--name={name}")
    assert status(machine)["tenants"][0]["name"] == name
    assert tenant_rows(machine)[0]["TENANT"] == name


def test_a_name_in_a_record_cannot_drive_the_terminal_or_break_json(machine):
    hold(machine, "--name=" + "x" * 20)
    (record,) = records(machine)
    overwrite(record, b"x" * 20, b"\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae\0")
    shown = r"\x1b[2J\x0a\xff\xc2\x9b\xe2\x80\xae"
    assert status(machine)["tenants"][0]["name"] == shown
    assert tenant_rows(machine)[0]["TENANT"] == shown


def test_columns_line_up_after_wide_characters(machine):
    hold(machine, "--name=模型模型")
    hold(machine, "--name=12345678")
    narrow, wide = machine.run(machine.tranche, "status").stdout.splitlines()[-2:]
    assert wide.replace("模型模型", "12345678") == narrow


def test_memory_that_a_tenant_frees_while_status_looks_is_not_a_strangers(machine, request):
    """A lease on NVML's file holds `status` up, while the record drops what the card still has."""
    start_client(machine, ["--name=t", "--memory=75G"], 0, 70 * GIB)
    nvml = shutil.copy(machine.build / "sim" / "libnvidia-ml.so.1", machine.scratch)
    before = signal.signal(signal.SIGIO, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGIO, before))
    with open(nvml, "rb") as gate:
        try:
            fcntl.fcntl(gate, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:
            pytest.skip("this file system has no leases")
        slow = {"LD_LIBRARY_PATH": machine.scratch}
        process = machine.start(machine.tranche, "status", "--json", env=slow)
        while fcntl.fcntl(gate, fcntl.F_GETLEASE) == fcntl.F_WRLCK and process.poll() is None:
            time.sleep(0.01)
        write_use(machine, "t")
    shown = json.loads(process.communicate()[0])
    assert shown["tenants"][0]["memory_used_bytes"] == 0
    (gpu,) = shown["gpus"]
    assert gpu["memory_used_bytes"] > 70 * GIB
    assert (gpu["memory_outside_quotas_bytes"], gpu["memory_taken_from_promises_bytes"]) == (0, 0)
