"""The chart's values, and a whole build of the Containerfile."""

import json
import subprocess

import pytest
from cluster_image import PODMAN, PODMAN_RUN
from cluster_support import require
from kubernetes_support import CHART, build_containerfile
from tenant_support import GIB


@pytest.fixture
def helm(build, tmp_path):
    program = build / "kubernetes" / "bin" / "helm"
    if not program.exists():
        pytest.skip("needs Helm: `make test-cluster` has micromamba fetch it")

    def run(*words, **values):
        command = [program, *words, CHART, "--values=-"]
        text = json.dumps({"image": "tranche:1"} | values)
        options = {"capture_output": True, "text": True, "env": {"HOME": str(tmp_path)}}
        return subprocess.run(command, input=text, check=False, **options)

    return run


def arguments(manifest):
    lines = manifest.partition(" args:\n")[2].splitlines()
    words = [line.strip() for line in lines]
    words = words[: next(i for i, word in enumerate(words) if not word.startswith("- "))]
    return [json.loads(word[2:]) if word[2] == '"' else word[2:] for word in words]


def test_the_chart_is_clean(helm):
    result = helm("lint", "--strict")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"image": ""}, "build deploy/Containerfile"),
        ({"image": {"repository": "tranche"}}, "/image"),
        ({"plugin": {"units": "1G"}}, "'units' not allowed"),
        ({"plugin": {"unit": "8"}}, "/plugin/unit"),
        ({"plugin": {"cap": "false"}}, "/plugin/cap"),
        ({"plugin": {"resource": "gpu-memory"}}, "/plugin/resource"),
        ({"stateDir": "/"}, "/stateDir"),
        ({"exporter": {"port": 80}}, "/exporter/port"),
    ],
)
def test_a_wrong_value_is_named(helm, values, says):
    result = helm("template", **values)
    assert result.returncode == 1
    assert says in result.stderr


def test_values_become_the_plugins_flags(helm):
    plugin = {
        "resource": "tranche.dev/small",
        "unit": "256 MiB",
        "cap": True,
        "least": "0.5G",
        "reserve": "2Gi",
        "gpus": [0, "GPU-1234"],
        "placement": "spread",
        "deviceListStrategy": ["envvar", "cdi-cri"],
        "ignoreXids": [63, 94],
        "stageDir": "/opt/a b: #c",
    }
    result = helm("template", "--show-only=templates/plugin.yaml", plugin=plugin, kubeletDir="/k/")
    assert arguments(result.stdout) == [
        "device-plugin",
        "--resource=tranche.dev/small",
        "--unit=256 MiB",
        "--least=0.5G",
        "--reserve=2Gi",
        "--placement=spread",
        "--device-list-strategy=envvar,cdi-cri",
        "--cdi-kind=nvidia.com/gpu",
        "--interval=5s",
        "--stage-dir=/opt/a b: #c",
        "--state-dir=/run/tranche",
        "--cap",
        "--gpu=0,GPU-1234",
        "--ignore-xids=63,94",
    ]
    assert '"/k/device-plugins"' in result.stdout
    assert "/tranche-small.sock" in result.stdout


def test_the_exporter_alone_makes_no_state_directory(helm):
    """One that only root can write would stop the node's other users from running tenants."""
    text = helm("template", plugin={"enabled": False}, exporter={"collectIntervalMs": 2e6}).stdout
    assert text.count("kind: DaemonSet") == 1
    assert "DirectoryOrCreate" not in text
    assert "--collect-interval=2000000" in arguments(text)


@pytest.mark.timeout(1500)
def test_the_containerfile_builds_an_image_that_holds_a_quota(sandbox, image):
    """This machine's tools stand for those that the first stage would install."""
    require("cmake", "cc", "make")
    shared = ["/usr", "/usr/bin:/bin", "/usr/lib:/lib", "/etc/alternatives"]
    tools = [f"--volume={path if ':' in path else f'{path}:{path}'}:ro" for path in shared]
    build_containerfile(sandbox, image, "localhost/whole:1", *tools)
    container = [*PODMAN, *PODMAN_RUN, "localhost/whole:1"]
    job = ["run", "--memory=2G", "--", "puppet"]
    answers = sandbox.output(*container, *job, input="open 0\nmemory_info\n")
    assert int(answers.split()[-1]) == 2 * GIB
