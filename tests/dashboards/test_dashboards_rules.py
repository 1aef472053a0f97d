"""Alert rules and queries, on series that a test sets: who is in trouble, and who is nearly so."""

import json
import re
import shutil
from pathlib import Path

import pytest

RULES = Path(__file__).resolve().parents[2] / "monitoring" / "alerts.yml"
DASHBOARD = RULES.with_name("dashboard.json")
WHO = {"instance": "host:9400", "user": "lab", "gpu": "0"}
GIB = 2**30
REFUSED = "tranche_tenant_refused_allocations_total"

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")

# Alert: the flag that it watches, and its summary.
OUTAGES = {
    "TrancheNvmlDown": ("tranche_nvml_up", "NVML does not answer on host:9400"),
    "TrancheStateUnreadable": ("tranche_state_up", "The tenants cannot be read on host:9400"),
    "TrancheKubeletDown": ("tranche_kubelet_up", "The kubelet does not list its pods on host:9400"),
}

# Alert: minutes until it fires, severity, summary, and each metric's values a minute for the tenant
# in trouble and for the others.
CASES = {
    "TrancheLimitsNotInForce": (
        15,
        "warning",
        "The limits of job (lab) are not in force",
        {"limited": ("1x200", "0x200", "1x200"), "limits_in_force": ("0x200", "0x200", "1x200")},
    ),
    "TrancheTenantOverCap": (
        13,
        "warning",
        "job (lab) exceeds its cap by 25% of GPU 0",
        {
            "gpu_seconds_total": ("0+30x200", "0+17x200", "0+60x5 315+15x200"),
            "compute_limit_ratio": ("0.25x200", "0.25x200", "1x5 0.25x200"),
        },
    ),
    "TrancheGuaranteeMissed": (
        5,
        "warning",
        "job (lab) is short of its guarantee on GPU 0",
        {"short_of_guarantee": ("1x200", "0 0 1 0 0 1 0x200")},
    ),
    "TrancheAllocationsRefused": (
        7,
        "warning",
        "job (lab) was refused memory on GPU 0",
        {"refused_allocations_total": ("0x6 1x200", "0x200")},
    ),
    "TrancheTenantNearQuota": (
        15,
        "info",
        "job (lab) holds 97% of its quota on GPU 0",
        {"memory_used_bytes": ("97x200", "94x200"), "memory_limit_bytes": ("100x200", "100x200")},
    ),
    "TrancheTenantThrottled": (
        34,
        "info",
        "job (lab) waits for its cap 75% of the time on GPU 0",
        {"throttled_seconds_total": ("0+45x200", "0+24x200")},
    ),
    "TrancheTenantIdle": (
        121,
        "info",
        "job (lab) holds 8GiB on GPU 0 and does no work",
        {
            "memory_used_bytes": (f"{8 * GIB}x200", f"{8 * GIB}x200", f"{GIB // 2}x200"),
            "gpu_seconds_total": ("5x200", "5+0.01x200", "5x200"),
        },
    ),
}


def series(name, labels, values):
    pairs = ",".join(f'{label}="{value}"' for label, value in labels.items())
    return {"series": f"{name}{{{pairs}}}", "values": values}


def instance(number):
    """The labels of a MIG instance of GPU 0."""
    return {"gpu": "0", "GPU_I_PROFILE": "1g.10gb", "GPU_I_ID": number}


def check(machine, alert, minutes, inputs, labels, summary):
    """It fires after that many minutes, and not one sooner."""
    firing = {"exp_labels": labels, "exp_annotations": {"summary": summary}}
    moments = [
        {"alertname": alert, "eval_time": f"{minutes - 1}m", "exp_alerts": []},
        {"alertname": alert, "eval_time": f"{minutes}m", "exp_alerts": [firing]},
    ]
    promtool_test(machine, inputs, alert_rule_test=moments)


def promtool_test(machine, inputs, **checks):
    """JSON is YAML too."""
    test = {"interval": "1m", "input_series": inputs, **checks}
    path = machine.scratch / "test.yml"
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    result = machine.run("promtool", "test", "rules", path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_promtool_accepts_the_rules_and_each_has_a_test(machine):
    result = machine.run("promtool", "check", "rules", "--lint-fatal", RULES)
    assert result.returncode == 0, result.stdout + result.stderr
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == {*CASES, *OUTAGES}


@pytest.mark.parametrize("alert", CASES)
def test_a_tenant_in_trouble_sets_it_off(machine, alert):
    minutes, severity, summary, metrics = CASES[alert]
    inputs = [
        series(f"tranche_tenant_{name}", WHO | {"tenant": f"other{i}" if i else "job"}, values)
        for name, each in metrics.items()
        for i, values in enumerate(each)
    ]
    check(machine, alert, minutes, inputs, WHO | {"tenant": "job", "severity": severity}, summary)


@pytest.mark.parametrize(
    ("minutes", "by_gpu"),
    [
        pytest.param(7, {"0": "_x7 2x200"}, id="before the first scrape"),
        pytest.param(20, {"0": "2x19 3x200"}, id="a second time"),
        pytest.param(63, {"0": "2x9 _x50 2x2 3x200"}, id="after the name returns"),
        pytest.param(60, {"0": "2x9 _x50 3x200"}, id="as the name returns"),
        pytest.param(13, {"": "2x9 stale", "0": "_x10 2x2 3x200"}, id="after the index is known"),
    ],
)
def test_only_a_new_refusal_counts(machine, minutes, by_gpu):
    alert = "TrancheAllocationsRefused"
    _, severity, summary, _ = CASES[alert]
    job = WHO | {"tenant": "job"}
    inputs = [series(REFUSED, job | {"gpu": gpu}, values) for gpu, values in by_gpu.items()]
    check(machine, alert, minutes, inputs, job | {"severity": severity}, summary)


def test_only_a_new_refusal_counts_after_an_instance_is_known(machine):
    alert = "TrancheAllocationsRefused"
    _, severity, summary, _ = CASES[alert]
    job = WHO | {"tenant": "job"}
    inputs = [
        series(REFUSED, job | {"gpu": ""}, "2x9 stale"),
        series(REFUSED, job | instance("3"), "_x10 2x9 3x200"),
    ]
    check(machine, alert, 20, inputs, job | instance("3") | {"severity": severity}, summary)


@pytest.mark.parametrize("alert", OUTAGES)
def test_an_outage_sets_it_off(machine, alert):
    flag, summary = OUTAGES[alert]
    host = {"instance": "host:9400"}
    inputs = [series(flag, host, "0 1 1 0x200")]
    check(machine, alert, 5, inputs, host | {"severity": "critical"}, summary)


def check_panel(machine, title, inputs, expected, labels="{}"):
    """Of its last query, with everything chosen."""
    (panel,) = (p for p in json.loads(DASHBOARD.read_text())["panels"] if p["title"] == title)
    query = re.sub(r"\$\w+", ".*", panel["targets"][-1]["expr"])
    samples = [{"labels": labels, "value": value} for value in expected]
    promtool_test(machine, inputs, promql_expr_test=[{"expr": query, "exp_samples": samples}])


@pytest.mark.parametrize(
    ("title", "field", "total"),
    [("GPU time, stacked", "GPU_UTIL", 1), ("Memory, stacked", "FB_USED", 100 * 2**20)],
)
def test_a_card_with_two_jobs_counts_once(machine, title, field, total):
    inputs = [
        series(f"DCGM_FI_DEV_{field}", {"gpu": gpu, "hpc_job": job}, "50")
        for gpu, job in ("0a", "0b", "1c")
    ]
    check_panel(machine, title, inputs, [total])


def on_a_mig_machine(field, card, part):
    """Of a whole card, and of three instances, two of which are parts of one GPU instance."""
    parts = [instance(number) | {"UUID": uuid} for number, uuid in ("1a", "2b", "2c")]
    return [series(field, {"gpu": "1"}, card), *(series(field, each, part) for each in parts)]


def test_each_gpu_instance_counts_as_one_busy_gpu(machine):
    inputs = on_a_mig_machine("DCGM_FI_PROF_GR_ENGINE_ACTIVE", "0.125", "0.25")
    inputs.append(series("DCGM_FI_DEV_GPU_UTIL", {"gpu": "1"}, "100"))
    check_panel(machine, "GPU time, stacked", inputs, [1.5])


@pytest.mark.parametrize("cards", [[], ["0"]], ids=["f", "g+i"])
def test_the_memory_of_instances_counts_once(machine, cards):
    inputs = on_a_mig_machine("DCGM_FI_DEV_FB_USED", "100", "10")
    inputs += [series("DCGM_FI_DEV_FB_USED", {"gpu": gpu}, "20") for gpu in cards]
    check_panel(machine, "Memory, stacked", inputs, [120 * 2**20])


def test_instances_show_their_cards_power_once(machine):
    inputs = on_a_mig_machine("DCGM_FI_DEV_POWER_USAGE", "_", "70")
    check_panel(machine, "Power", inputs, [70], labels='{gpu="0"}')


@pytest.mark.parametrize("title", ["Tenants", "Limits not in force"])
@pytest.mark.parametrize(("state_up", "expected"), [("1", [0]), ("0", [])])
def test_no_tenants_is_zero_and_unknown_tenants_is_not(machine, title, state_up, expected):
    inputs = [series("tranche_nvml_up", {}, "1"), series("tranche_state_up", {}, state_up)]
    check_panel(machine, title, inputs, expected)
