"""Making the packages, and judging an installed program by the work that its tenants finish."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from tenant_support import Puppet, tenants

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.search(r"project\(tranche VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
CAP = 25
CAPPED = ("--compute", f"{CAP}%")


def attempt(*command, env=None, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
        **options,
    )


def output(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def make(build, *words, **options):
    return output("make", "-C", ROOT, f"BUILD={build}", *words, **options)


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


def newest_glibc(*binaries):
    versions = re.findall(r"GLIBC_2\.(\d+)", output("objdump", "-T", *binaries))
    return max(map(int, versions))


def assert_capped(puppet):
    """Bare, its kernels fill nearly all the time. A loaded machine can only lower that."""
    assert puppet.busy_percent() == pytest.approx(CAP - 3, abs=7)


def assert_runs_a_capped_job(machine, program, library, **options):
    puppet = Puppet(machine, [program, "run", "--name=job", *CAPPED, "--"], **options).open()
    assert_capped(puppet)
    assert str(library) in machine.run("cat", f"/proc/{puppet.do('pid')}/maps").stdout
    assert [tenant["compute_limit_percent"] for tenant in tenants(machine)] == [CAP]
    puppet.finish()
    assert puppet.said() == []


def download(host, package):
    """Puts the package where any user of the host can read it."""
    host.output("install", "--mode=644", package, "/run")
    return f"/run/{package.name}"


def dpkg(host, *words, enter=()):
    return host.run(*enter, "dpkg", "--no-triggers", *words)


def give_dpkg_a_database(host):
    """The sandbox's /var/lib starts empty. The package depends on this one record."""
    record = output("dpkg-query", "--status", "libc6")
    kept = re.findall(
        r"^(?:Package|Status|Maintainer|Architecture|Version|Description):.*\n", record, re.M
    )
    host.write("/var/lib/dpkg/status", "".join(kept))
    host.write("/var/lib/dpkg/info/libc6.list", "/usr\n/usr/bin\n/usr/lib\n/usr/share\n")
    host.output("rm", "-rf", "/etc/dpkg/dpkg.cfg.d")


def install_deb(host, deb, enter=()):
    if not host.exists("/var/lib/dpkg/status"):
        give_dpkg_a_database(host)
    result = dpkg(host, "--install", deb, enter=enter)
    assert (result.returncode, result.stderr) == (0, "")
