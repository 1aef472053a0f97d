"""The exporter's unit under a real systemd, and the arrival of /run/tranche."""

import re

import pytest
from cli_support import HOLD
from cluster_support import require
from exporter_support import Page
from package_support import dpkg, install_deb
from tenant_support import Puppet, tenants

UNIT = "tranche-exporter.service"
TMPFILES = ("systemd-tmpfiles", "--create", "tranche.conf")
STRAY = "1 tenant still runs in /dev/shm/tranche"
FETCH = """
import sys, urllib.request
sys.stdout.buffer.write(urllib.request.urlopen("http://127.0.0.1:9411/metrics").read())
"""

# As in a container, it gets a /dev of its own and cannot change the kernel's settings. It has no
# generators, and none of the machine's units.
BOOT = """
set -e
mkdir /run/dev /run/units
mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /run/dev
cp -a /dev/zero /run/dev/nvidia0
mkdir /run/dev/shm /run/dev/pts
mount --bind /dev/shm /run/dev/shm
mount --rbind /run/dev /dev
mount -o bind,ro /proc/sys /proc/sys
mount -o remount,bind,ro /sys
for target in sysinit basic multi-user; do echo '[Unit]' >/run/units/$target.target; done
ln -s /usr/lib/systemd/system/tranche-exporter.service /run/units
read -r pid _ </run/outer-proc/self/stat
echo "$pid"
exec env -i container=test SYSTEMD_UNIT_PATH=/run/units SYSTEMD_GENERATOR_PATH=/run/none \\
    SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none /lib/systemd/systemd --unit=multi-user.target
"""


@pytest.fixture(autouse=True)
def installed(host, deb):
    require("systemd-analyze")
    install_deb(host, deb)


@pytest.fixture
def booted(host):
    """The words that run a command beside a systemd which is PID 1."""
    host.output("mount", "--mkdir", "--bind", "/proc", "/run/outer-proc")
    init = host.start(
        "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", BOOT
    )
    pid = init.stdout.readline().strip()
    assert pid, init.stderr.read()
    enter = ("nsenter", f"--target={pid}", "--pid", "--mount")

    def is_up():
        assert init.poll() is None, init.stderr.read()
        return host.run(*enter, "systemctl", "is-active", "multi-user.target").returncode == 0

    host.wait_until(is_up, "systemd")
    return enter


def hold(host, *flags, **options):
    process = host.start("tranche", "run", *flags, "--", *HOLD, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def test_systemd_finds_the_unit_sound_and_confined(host):
    verdict = host.run("systemd-analyze", "verify", UNIT)
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")
    host.output("systemd-analyze", "security", "--offline=true", "--threshold=40", UNIT)


@pytest.mark.parametrize("state", ["/dev/shm/tranche", "/run/tranche"])
def test_the_service_sees_the_gpus_and_every_users_tenants(host, deb, booted, state):
    def systemctl(*words):
        return host.output(*booted, "systemctl", *words, UNIT).strip()

    def show(name):
        return systemctl("show", "--value", "--property", name)

    def scrape():
        fetched = host.run("/usr/bin/python3", "-c", FETCH).stdout
        return fetched and Page(fetched)

    install_deb(host, deb, booted)
    assert show("ActiveState") == "inactive"
    assert host.output("find", "/etc/systemd", "-name", UNIT) == ""

    if state == "/run/tranche":
        host.output(*TMPFILES, "--boot")
    variables = "".join(
        f"{name}={host.env[name]}\n" for name in ("LD_LIBRARY_PATH", "TRANCHE_SIM_DIR")
    )
    host.write("/etc/default/tranche-exporter", f"{variables}DCGM_EXPORTER_LISTEN=127.0.0.1:9411\n")
    host.write(f"/run/units/{UNIT}.d/simulator.conf", f"[Service]\nReadWritePaths={host.sim_dir}\n")
    host.output(*booted, "systemctl", "daemon-reload")
    systemctl("start")
    host.wait_until(scrape, "the exporter")
    hold(host, "--name=roots", "--memory=1G")
    hold(host, "--name=anas", "--memory=2G", **host.ana)
    assert len(re.findall(r"\.tenant", host.output("ls", state))) == 2

    def sees_all():
        page = scrape()
        limits = page and page.by("user", "tranche_tenant_memory_limit_bytes")
        return limits == {"root": 1 << 30, "ana": 2 << 30} and page.series("DCGM_FI_DEV_GPU_TEMP")

    host.wait_until(sees_all, "both tenants and the GPU")
    pid = show("MainPID")
    assert host.output(*booted, "stat", "--format=%u", f"/proc/{pid}") != "0\n"
    host.output(*booted, "test", "-c", f"/proc/{pid}/root/dev/nvidia0")
    assert (show("DevicePolicy"), show("DeviceAllow")) == ("auto", "")
    systemctl("reload")
    assert sees_all() and show("MainPID") == pid

    install_deb(host, deb, booted)
    assert show("MainPID") not in (pid, "0")
    host.wait_until(sees_all, "the restarted exporter")
    assert dpkg(host, "--remove", "tranche", enter=booted).returncode == 0
    assert not scrape()


def test_the_state_directory_appears_only_at_boot(host):
    hold(host, "--name=early")
    host.output(*TMPFILES)
    assert [tenant["name"] for tenant in tenants(host)] == ["early"]
    host.output(*TMPFILES, "--boot")
    assert host.output("stat", "--format=%a %U", "/run/tranche") == "1777 root\n"


def test_tenants_that_it_leaves_behind_are_warned_of_while_they_run(host):
    early = hold(host, "--name=early", "--memory=1G", **host.ana)
    host.output("install", "-d", "-m", "1777", "/run/tranche")
    for words in (["status"], ["run", "--name=early", "--", "true"]):
        assert host.run("tranche", *words, **host.ana).stderr.count(STRAY) == 1
    alone = {"LD_PRELOAD": "libtranche.so", "TRANCHE_NAME": "early", "TRANCHE_MEMORY": "1G"}
    (line,) = Puppet(host, env=alone, user="ana").open().said()
    assert STRAY in line

    early.communicate("\n")
    assert host.run("tranche", "status").stderr == ""


def test_a_bind_mount_brings_running_tenants_along(host):
    hold(host, "--name=early")
    host.output("mount", "--mkdir", "--bind", "/dev/shm/tranche", "/run/tranche")
    result = host.run("tranche", "status")
    assert "early" in result.stdout and result.stderr == ""
