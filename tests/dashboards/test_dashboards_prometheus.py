"""A real Prometheus scrapes the exporter, answers the dashboards' queries and raises an alert."""

import contextlib
import json
import re
import shutil
import urllib.parse
from pathlib import Path

import pytest
from harness.exporter import exporting, fetch, free_port
from tenant_support import eventually, under

MONITORING = Path(__file__).resolve().parents[2] / "monitoring"
DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
MIB = 2**20
PATIENCE_S = 60
ODD_NAME = 'a"b\\c{d}é'

# What Grafana puts in for "All".
VARIABLES = {"__rate_interval": "3s", "__range": "1m"} | dict.fromkeys(
    ("instance", "gpu", "user", "tenant"), ".*"
)
# NVIDIA's dashboard 12239 shows these, each with the range that the simulated card must be in.
CHOSEN = '{instance=~"$instance", gpu=~"$gpu"}'
QUERIES_OF_12239 = {
    f"DCGM_FI_DEV_GPU_TEMP{CHOSEN}": (20, 90),
    f"avg(DCGM_FI_DEV_GPU_TEMP{CHOSEN})": (20, 90),
    f"DCGM_FI_DEV_POWER_USAGE{CHOSEN}": (40, 700),
    f"sum(DCGM_FI_DEV_POWER_USAGE{CHOSEN})": (40, 700),
    f"DCGM_FI_DEV_SM_CLOCK{CHOSEN} * 1000000": (3e8, 2e9),
    f"DCGM_FI_DEV_GPU_UTIL{CHOSEN}": (0, 100),
    f"DCGM_FI_DEV_FB_USED{CHOSEN}": (1000, 3000),
    f"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE{CHOSEN}": (0, 1),
}


class Prometheus:
    def __init__(self, machine, target):
        address = f"127.0.0.1:{free_port()}"
        self._url = f"http://{address}/api/v1"
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(MONITORING / "alerts.yml")],
            "scrape_configs": [{"job_name": "gpu", "static_configs": [{"targets": [target]}]}],
        }
        (machine.scratch / "prometheus.yml").write_text(json.dumps(config))
        self.process = machine.start(
            "prometheus",
            f"--config.file={machine.scratch / 'prometheus.yml'}",
            f"--storage.tsdb.path={machine.scratch / 'series'}",
            f"--web.listen-address={address}",
            "--log.level=error",
        )

    def ask(self, query):
        """Each series' labels and value, once there is one: a late scrape hides all for a while."""
        query = re.sub(r"\$(\w+)", lambda name: VARIABLES[name[1]], query)
        url = f"{self._url}/query?{urllib.parse.urlencode({'query': query})}"
        found = []

        def look():
            assert self.process.poll() is None, self.process.stderr.read()
            with contextlib.suppress(OSError):
                found.extend(json.loads(fetch(url))["data"]["result"])
            return found

        assert eventually(look, PATIENCE_S), query
        return [(each["metric"], float(each["value"][1])) for each in found]

    def by(self, label, query):
        return {labels[label]: value for labels, value in self.ask(query)}


@pytest.fixture
def prometheus(machine):
    """One tenant works under limits and is refused memory; another has only a context."""
    if not shutil.which("prometheus"):
        pytest.skip("Prometheus is not installed")
    train = under(machine, "--name=train", "--memory=1G", "--compute=30%", "--guarantee=20%")
    other = under(machine, "--name", ODD_NAME)
    for puppet in (train, other):
        puppet.open()
    with exporting([str(machine.tranche)], machine.environment(), "-c", "200") as exporter:
        server = Prometheus(machine, urllib.parse.urlsplit(exporter.url).netloc)
        server.ask("tranche_tenant_attached")
        train.take(256 * MIB)
        train.ask_for(1024 * MIB)
        train.work(50, 2000)
        yield server
    train.finish()
    other.finish()


def queries_of(title):
    (panel,) = (panel for panel in DASHBOARD["panels"] if panel["title"] == title)
    return [target["expr"] for target in panel["targets"]]


def check_every_query_has_data(prometheus):
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            # Only a tenant in Kubernetes has a pod, and Grafana writes nothing for the others.
            named = set(re.findall(r"{{(\w+)}}", target["legendFormat"])) - {"pod"}
            assert named <= prometheus.ask(target["expr"])[0][0].keys(), panel["title"]
    for variable in DASHBOARD["templating"]["list"][1:]:
        query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert prometheus.by(label, query), variable["name"]


def check_our_values(prometheus):
    assert prometheus.ask(queries_of("Tenants")[0]) == [({}, 2)]
    assert prometheus.ask(queries_of("Limits not in force")[0]) == [({}, 0)]
    _, cap, guarantee = queries_of("GPU time against limits")
    assert prometheus.by("tenant", cap) == {"train": 0.3}
    assert prometheus.by("tenant", guarantee) == {"train": 0.2}
    used, quota = (prometheus.by("tenant", each) for each in queries_of("Memory against quotas"))
    assert quota == {"train": 1024 * MIB}
    assert used["train"] - used[ODD_NAME] == 256 * MIB
    assert sum(prometheus.by("kind", queries_of("Memory by kind")[0]).values()) == sum(
        used.values()
    )
    billed = prometheus.by("tenant", queries_of("GPU time by tenant")[0])
    assert billed["train"] > 0.05
    assert billed[ODD_NAME] == 0


def test_prometheus_answers_both_dashboards_and_raises_the_alert(prometheus):
    prometheus.ask("tranche_tenant_gpu_seconds_total > 0.08")
    check_every_query_has_data(prometheus)
    check_our_values(prometheus)
    for query, (least, most) in QUERIES_OF_12239.items():
        ((_, value),) = prometheus.ask(query)
        assert least <= value <= most, query

    firing = prometheus.ask('ALERTS{alertstate="firing"}')
    alerts = [(labels["alertname"], labels["tenant"]) for labels, _ in firing]
    assert alerts == [("TrancheAllocationsRefused", "train")]


def test_no_two_panels_overlap():
    cells = [
        (place["x"] + x, place["y"] + y)
        for place in (panel["gridPos"] for panel in DASHBOARD["panels"])
        for x in range(place["w"])
        for y in range(place["h"])
    ]
    assert len(cells) == len(set(cells)) == 24 * (1 + max(y for _, y in cells))


def test_a_lone_bar_has_its_name():
    """Grafana hides it unless there is a display name."""
    bars = [panel for panel in DASHBOARD["panels"] if panel["type"] == "bargauge"]
    names = [panel["fieldConfig"]["defaults"]["displayName"] for panel in bars]
    legends = [panel["targets"][0]["legendFormat"] for panel in bars]
    assert bars
    assert names == [re.sub(r"{{(\w+)}}", r"${__field.labels.\1}", each) for each in legends]
