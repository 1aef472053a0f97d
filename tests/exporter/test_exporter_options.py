"""dcgm-exporter's flags and variables: each is heeded, harmless or refused."""

import json
import socket

import pytest
from cli_support import assert_refused, hold
from exporter_support import counter_file, gauges, refusal

TEMPERATURE = "DCGM_FI_DEV_GPU_TEMP"
ATTACHED = "tranche_tenant_attached"

REFUSED = [
    ("web-config-file", "DCGM_EXPORTER_WEB_CONFIG_FILE", "/etc/tls.yml", "no TLS"),
    ("configmap-data", "DCGM_EXPORTER_CONFIGMAP_DATA", "default:metrics", "ConfigMap"),
    ("kubernetes-enable-pod-labels", "DCGM_EXPORTER_KUBERNETES_ENABLE_POD_LABELS", "1", "pods"),
    ("kubernetes-enable-pod-uid", "DCGM_EXPORTER_KUBERNETES_ENABLE_POD_UID", "T", "pods"),
    ("kubernetes-enable-dra", "KUBERNETES_ENABLE_DRA", "TRUE", "pods"),
    ("kubernetes-virtual-gpus", "KUBERNETES_VIRTUAL_GPUS", "true", "pods"),
    ("fake-gpus", "DCGM_EXPORTER_USE_FAKE_GPUS", "true", "no DCGM"),
    ("dump-enabled", "DCGM_EXPORTER_DUMP_ENABLED", "true", "dumps"),
    ("enable-pprof", "DCGM_EXPORTER_ENABLE_PPROF", "true", "profiler"),
    ("enable-gpu-bind-unbind-watch", "DCGM_EXPORTER_ENABLE_GPU_BIND_UNBIND_WATCH", "t", "unbound"),
    ("devices", "DCGM_EXPORTER_DEVICES_STR", "i:", "MIG"),
    ("devices", "DCGM_EXPORTER_DEVICES_STR", "g:2-1", "g:0,2-4"),
    ("remote-hostengine-info", "DCGM_REMOTE_HOSTENGINE_INFO", "far.invalid:5555", "this machine"),
    ("collect-interval", "DCGM_EXPORTER_INTERVAL", "30s", "milliseconds"),
    ("xid-count-window-size", "DCGM_EXPORTER_XID_COUNT_WINDOW_SIZE", "0", "milliseconds"),
    ("no-hostname", "DCGM_EXPORTER_NO_HOSTNAME", "maybe", "neither true nor false"),
    ("log-format", "DCGM_EXPORTER_LOG_FORMAT", "xml", "neither text nor json"),
]


@pytest.mark.parametrize(("flag", "variable", "value", "cause"), REFUSED)
def test_what_cannot_be_honoured_is_refused(machine, flag, variable, value, cause):
    assert_refused(refusal(machine, f"--{flag}={value}"), f"--{flag}", cause)
    assert_refused(refusal(machine, env={variable: value}), variable, cause)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["-k", "--pod-resources-kubelet-socket="], "not a socket's path"),
        (["-k", "--pod-resources-kubelet-socket", "/k" * 54], "1 to 107 bytes"),
        (["--nvidia-resource-names=a/b", "--nvidia-resource-names=a/c"], "one list"),
        (["--adress", ":1"], "did you mean --address?"),
        (["-z"], "unknown option '-z'"),
        (["-f"], "--collectors needs a value"),
        (["-f", "--debug"], "--collectors needs a value"),
        (["-n", "false"], "--no-hostname=false"),
        (["-a", "9400"], "is not an address"),
        (["-a", "127.0.0.1:65536"], "is not an address"),
        (["-a", "::1:9400"], "is not an address"),
        (["-c", "-5"], "milliseconds"),
        (["-c", "9" * 30], "milliseconds"),
        (["-d", "g:"], "g:0,2-4"),
        (["-d", "f:0"], "g:0,2-4"),
        (["--hostname-label", "gpu"], "neither Hostname nor hostname"),
        (["-f", "/etc/dcgm-exporter/mine.csv"], "mine.csv: No such file"),
    ],
)
def test_wrong_usage(machine, words, says):
    assert_refused(refusal(machine, *words), says)


def test_help_wins_over_wrong_variables(machine):
    result = refusal(machine, "-help", env={"KUBERNETES_ENABLE_DRA": "true"})
    assert (result.returncode, result.stderr) == (0, "")
    assert "--collect-interval" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_a_port_in_use_is_an_error(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = refusal(machine, "-a", f"127.0.0.1:{port}", *gauges(machine, TEMPERATURE))
    assert_refused(result, f"port {port}", "in use")


def test_variables_do_what_flags_do_and_flags_win(machine, start):
    env = {
        "DCGM_EXPORTER_LISTEN": "127.0.0.1:0",
        "DCGM_EXPORTER_COLLECTORS": gauges(machine, TEMPERATURE)[1],
        "DCGM_EXPORTER_USE_OLD_NAMESPACE": "true",
        "DCGM_EXPORTER_REPLACE_BLANKS_IN_MODEL_NAME": "1",
        "DCGM_EXPORTER_NO_HOSTNAME": "true",
        "DCGM_EXPORTER_KUBERNETES": "true",
        "DCGM_EXPORTER_WEB_CONFIG_FILE": "",
        "NODE_NAME": 'node "7"',
    }
    flags = ("-k=false", "-no-hostname=false", "--hostname-label", "hostname")
    page = start(*flags, address=(), env=env).ready_page()
    assert list(page.device_types()) == [TEMPERATURE]
    labels = page.labels(TEMPERATURE)
    assert list(labels) == ["gpu", "uuid", "pci_bus_id", "device", "modelName", "hostname"]
    assert (labels["modelName"], labels["hostname"]) == ("Simulated-H100-80GB", 'node "7"')


def test_no_hostname_holds_for_every_series(machine, start):
    hold(machine, "--name=job")
    page = start("-n").ready_page()
    assert "\ntranche_nvml_up 1\n" in page.text
    assert page.value(ATTACHED) == 0
    assert "ostname" not in page.text


def test_what_changes_nothing_gets_a_warning_unless_it_is_the_default(machine, start):
    idle = ["--switch-devices=g", "--dcgm-log-level=DEBUG", "--kubernetes-gpu-id-type=device-name"]
    idle += ["--pod-resources-kubelet-socket=/unused", "--nvidia-resource-names=a/b"]
    usual = ["-p", "f", "-m", "none", "--dump-retention=24", "--enable-pprof=false"]
    env = {"DCGM_EXPORTER_INTERVALL": 5, "DCGM_EXPORTER_SERVICE_HOST": "x"}
    exporter = start(*idle, *usual, env=env)
    named = {line.split()[2] for line in exporter.said("has no effect")}
    assert named == {flag.split("=")[0] for flag in idle} | {"DCGM_EXPORTER_INTERVALL"}


def test_devices_choose_cards_and_their_tenants(machine, start):
    machine.env["TRANCHE_SIM_GPUS"] = "5"
    hold(machine, "--name=shown", "--gpu=3")
    hold(machine, "--name=hidden", "--gpu=1")
    page = start("-d", "g:0,2-3").ready_page()
    assert list(page.by("device", TEMPERATURE)) == ["nvidia0", "nvidia2", "nvidia3"]
    assert page.by("tenant", ATTACHED) == {"shown": 0}


def test_a_device_that_is_not_there_is_an_error(machine):
    flags = ("-a", "127.0.0.1:0", "-d", "g:0,3", *gauges(machine, TEMPERATURE))
    process = machine.start(machine.tranche, "exporter", *flags)
    lines = iter(process.stderr)
    if "serving" in (line := next(lines)):  # NVML was too slow for the start, so it only warns
        assert any("names GPU 3" in line for line in lines)
    else:
        assert (process.wait(), "names GPU 3, but NVML lists 1" in line) == (125, True)


def test_jobs_label_their_cards_series(machine, start):
    jobs = machine.scratch / "jobs"
    exporter = start("--hpc-job-mapping-dir", jobs, env={"TRANCHE_SIM_GPUS": 2})
    assert exporter.ready_page().by("hpc_job", TEMPERATURE) == {None: 30}
    assert len(exporter.said(f"cannot read {jobs}")) == 1
    jobs.mkdir()
    (jobs / "1").write_bytes(b'17\r\n\r\n 18 \n17\nsay "hi"')
    expected = {"17": 30, "18": 30, 'say "hi"': 30}
    page = exporter.page_where(lambda page: page.by("hpc_job", TEMPERATURE, gpu="1") == expected)
    assert page.by("hpc_job", TEMPERATURE, gpu="0") == {None: 30}
    (jobs / "1").unlink()
    exporter.page_where(lambda page: "hpc_job" not in page.text)


def test_the_log_can_be_json(machine, start):
    path = counter_file(machine, "DCGM_FI_DEV_CPU_UTIL_TOTAL, gauge, Only DCGM has it.\n")
    exporter = start("--log-format=json", "--debug", "-f", path)
    exporter.ask("/health")
    records = [json.loads(line) for line in exporter.said()]
    assert records[0]["level"] == "WARN"
    assert records[0]["msg"].startswith(f"{path}:1: DCGM_FI_DEV_CPU_UTIL_TOTAL is left out")
    assert (records[-1]["level"], records[-1]["msg"]) == ("DEBUG", "/health: 200, 2 bytes")


def test_systemd_can_pass_the_socket(machine, start):
    assert_refused(machine.run(machine.tranche, "exporter", "--web-systemd-socket"), ".socket")
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{server.fileno()}'
        options = {"prefix": ("bash", "-c", script, "bash"), "pass_fds": [server.fileno()]}
        exporter = start("--web-systemd-socket", address=(), **options)
        assert exporter.port == server.getsockname()[1]
    assert exporter.ready_page().value(TEMPERATURE) == 30
