"""The tenants' series."""

import os
import pwd
import socket
import time

import pytest
from cli_support import (
    GIB,
    child,
    gpu,
    hold,
    ignore_sms,
    make_concurrent,
    release,
    status,
)
from exporter_support import fault, lint
from tenant_support import OUT_OF_MEMORY, command, only_tenant, preloaded, under

PREFIX = "tranche_tenant_"
SECONDS, REFUSED = PREFIX + "gpu_seconds_total", PREFIX + "refused_allocations_total"
ATTACHED = PREFIX + "attached"
COUNTERS = [f"{name}_seconds_total" for name in ("gpu", "throttled", "waited", "displaced")]
COUNTERS += ["refused_allocations_total", "failed_launches_total"]


def figures(page, tenant):
    """By short name, with the value of any label that only this family has."""
    found = {}
    for name, labels, value in page.samples:
        if labels.get("tenant") == tenant:
            own = [labels[key] for key in ("kind", "state", "priority") if key in labels]
            found[":".join([name.removeprefix(PREFIX), *own])] = value
    return found


def refuse(puppet, times):
    for _ in range(times):
        assert puppet.ask_for(8 * GIB) == OUT_OF_MEMORY


@pytest.mark.scenario
def test_a_tenant_has_series_from_its_start_with_no_limits_and_no_cuda(machine, start):
    exporter = start("-c", "3600000")
    exporter.ready_page()
    hold(machine, "--name=plain")
    page = exporter.page_with(ATTACHED, 0)
    zeros = [*COUNTERS, "limited", "attached", "limits_in_force", "short_of_guarantee", "processes"]
    zeros += ["concurrent"]
    zeros += [f"memory_{name}_bytes" for name in ("used", "peak", "evicted")]
    zeros += [f"memory_kind_bytes:{kind}" for kind in ("context", "allocation", "pool", "graph")]
    assert figures(page, "plain") == dict.fromkeys(zeros, 0) | {
        "state:running": 1,
        "priority:normal": 1,
    }
    assert page.labels(SECONDS) == {
        "tenant": "plain",
        "user": pwd.getpwuid(os.geteuid()).pw_name,
        "gpu": "0",
        "UUID": gpu(machine)["uuid"],
        "Hostname": socket.gethostname(),
    }


@pytest.mark.scenario
def test_the_series_are_those_of_status(machine, start):
    limits = ("--memory=4G", "--compute=12.5%", "--guarantee=5%", "--priority=low")
    puppet = under(machine, "--name=job", *limits).open()
    puppet.take(GIB)
    puppet.take(GIB // 2, "async")
    refuse(puppet, 2)
    puppet.work(130, 1000)
    command(machine, "pause", "job")

    def as_in_status(page):
        row = only_tenant(machine)
        return figures(page, "job") == {
            **{name: row[name.removesuffix("_total")] for name in COUNTERS},
            "memory_used_bytes": row["memory_used_bytes"],
            "memory_peak_bytes": row["memory_peak_bytes"],
            "memory_kind_bytes:context": row["memory_context_bytes"],
            "memory_kind_bytes:allocation": GIB,
            "memory_kind_bytes:pool": GIB // 2,
            "memory_kind_bytes:graph": 0,
            "memory_evicted_bytes": 0,
            "memory_limit_bytes": 4 * GIB,
            "compute_limit_ratio": 0.125,
            "guarantee_ratio": 0.05,
            "short_of_guarantee": 0,
            "concurrent": 0,
            **dict.fromkeys(("limited", "attached", "limits_in_force", "processes"), 1),
            **dict.fromkeys(("state:paused", "priority:low"), 1),
        }

    page = start().page_where(as_in_status)
    assert page.value(REFUSED) == 2
    assert page.value(SECONDS) > 0.1
    ours = "".join(line for line in page.text.splitlines(True) if "tranche_" in line)
    result = lint(ours)
    assert result.returncode == 0, result.stderr


def test_limits_are_not_in_force_before_it_attaches(machine, start):
    hold(machine, "--name=job", "--compute=20%")
    found = figures(start().scrape(), "job")
    assert (found["limited"], found["limits_in_force"], found["compute_limit_ratio"]) == (1, 0, 0.2)


def test_a_tenant_without_a_card_has_empty_gpu_labels_until_it_gets_one(machine, start):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    exporter = start()
    exporter.ready_page()
    puppet = preloaded(machine, TRANCHE_NAME="job", TRANCHE_MEMORY="4G")
    puppet.do("init")
    page = exporter.page_with(SECONDS, 0, gpu="", UUID="")
    assert page.value(PREFIX + "memory_limit_bytes") == 4 * GIB
    puppet.open(1)
    exporter.page_where(lambda page: list(page.by("gpu", SECONDS)) == ["1"])


def test_a_nested_tenant_names_its_parent(machine, start):
    hold(machine, "--name=outer")
    child(machine, "outer", "inner")
    page = start().scrape()
    assert "parent" not in page.labels(SECONDS, tenant="outer")
    assert page.labels(SECONDS, tenant="inner")["parent"] == "outer"


def test_names_stay_text(machine, start):
    names = ['a"} 1', "b\\", "c\\n{{x}}", "訓練 ü"]
    for name in names:
        hold(machine, f"--name={name}")
    page = start().scrape()
    assert list(page.by("tenant", ATTACHED)) == names
    assert lint(page.text).returncode in (0, 3)


def test_counters_outlast_processes_and_tenants(machine, start):
    exporter = start()
    exporter.ready_page()
    flags = ("--name=job", "--memory=4G")
    keeper = hold(machine, *flags)
    puppet = under(machine, *flags).open()
    refuse(puppet, 2)
    puppet.work(20, 1000)
    before = exporter.page_where(lambda page: (page.value(SECONDS) or 0) > 0.015).value(SECONDS)
    puppet.kill()
    page = exporter.page_with(PREFIX + "processes", 0)
    assert page.value(SECONDS) >= before
    assert page.value(REFUSED) == 2

    # What it does after the last scrape of its life counts too.
    last = under(machine, *flags).open()
    refuse(last, 1)
    last.finish()
    release(keeper)
    assert status(machine)["tenants"] == []
    ended = figures(exporter.page_with(ATTACHED, None), "job")
    assert (list(ended), ended["refused_allocations_total"]) == (COUNTERS, 3)

    hold(machine, *flags)
    page = exporter.page_with(ATTACHED, 0)
    assert (page.value(REFUSED), page.value(SECONDS)) == (3, ended["gpu_seconds_total"])
    refuse(under(machine, *flags).open(), 4)
    exporter.page_with(REFUSED, 7)


def test_tenants_that_live_for_under_a_second_count_without_a_scrape(machine, start):
    exporter = start()
    exporter.ready_page()
    for _ in range(4):
        puppet = under(machine, "--name=job", "--memory=4G").open()
        refuse(puppet, 1)
        time.sleep(0.5)
        puppet.finish()
    assert exporter.page_with(ATTACHED, None).value(REFUSED) == 4


def test_a_tenant_whose_record_lost_its_name_is_counted_once(machine, start):
    flags = ("--name=job", "--memory=4G")
    first = under(machine, *flags).open()
    refuse(first, 1)
    exporter = start()
    exporter.page_with(REFUSED, 1)
    (record,) = machine.state.glob("*.job.*")
    record.unlink()
    second = under(machine, *flags).open()
    refuse(second, 2)
    refuse(first, 4)
    exporter.page_with(REFUSED, 7)
    first.finish()
    second.finish()
    assert exporter.page_with(ATTACHED, None).value(REFUSED) == 7


def test_labels_follow_the_card_when_nvml_renumbers(machine, start):
    machine.env["TRANCHE_SIM_GPUS"] = "2"
    refuse(under(machine, "--memory=4G", "--gpu=0").open(), 1)
    exporter = start("-c", "50")
    uuid = exporter.ready_page().labels(REFUSED, gpu="0")["UUID"]
    down = fault(machine, "down")
    exporter.page_with("tranche_nvml_up", 0)
    fault(machine, "reversed")
    down.unlink()
    page = exporter.ready_page()
    assert page.by("gpu", REFUSED) == {"1": 1}
    assert page.labels("DCGM_FI_DEV_GPU_TEMP", gpu="1")["UUID"] == uuid


def test_it_outlasts_a_state_directory_that_cannot_be_read(machine, start):
    refuse(under(machine, "--memory=4G").open(), 2)
    link = machine.scratch / "link"
    link.symlink_to(machine.state)
    exporter = start(env={"TRANCHE_STATE_DIR": link})
    assert exporter.ready_page().value("tranche_state_up") == 1

    def point_at(target):
        (machine.scratch / "next").symlink_to(target)
        (machine.scratch / "next").replace(link)

    point_at(machine.tranche)
    page = exporter.page_with("tranche_state_up", 0)
    assert (page.value(REFUSED), page.value(ATTACHED)) == (2, None)
    assert page.value("DCGM_FI_DEV_GPU_TEMP") == 30
    point_at(machine.state)
    assert exporter.page_with(ATTACHED, 1).value(REFUSED) == 2
    assert len(exporter.said("the tenants")) == 2


def test_sms_are_given_while_they_confine(machine, start):
    under(machine, "--name=job", "--sms=20").open()
    hold(machine, "--name=ceiling")
    make_concurrent(machine, "ceiling", sms=40)
    exporter = start()
    names = ("sms_limit", "sms_shared", "sms_by_thread_percentage", "concurrent", "limited")
    page = exporter.page_with(PREFIX + "limits_in_force", 1, tenant="job")
    assert [figures(page, "job").get(name) for name in names] == [32, 0, 0, 0, 1]
    assert [figures(page, "ceiling").get(name) for name in names] == [None, None, 1, 1, 1]
    ignore_sms(machine, "job")
    page = exporter.page_with(PREFIX + "limits_in_force", 0, tenant="job")
    assert "sms_limit" not in figures(page, "job")
