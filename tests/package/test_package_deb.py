"""The .deb, under lintian and dpkg."""

import pytest
from cluster_support import require
from package_support import (
    VERSION,
    assert_runs_a_capped_job,
    attempt,
    dpkg,
    install_deb,
    newest_glibc,
    output,
)

LIBRARY = "/usr/lib/libtranche.so"


def test_lintian_finds_no_fault(deb):
    require("lintian")
    result = attempt("lintian", "--fail-on=error,warning", deb)
    assert result.returncode == 0, result.stdout


def test_it_depends_on_the_glibc_that_its_files_need(deb, tmp_path):
    output("dpkg-deb", "--extract", deb, tmp_path)
    needed = newest_glibc(tmp_path / "usr/bin/tranche", tmp_path / LIBRARY[1:])
    fields = output("dpkg-deb", "--field", deb, "Version", "Depends")
    assert fields == f"Version: {VERSION}\nDepends: libc6 (>= 2.{needed})\n"


def test_it_installs_caps_a_users_job_and_goes_without_a_trace(host, deb):
    install_deb(host, deb)
    assert host.output("dpkg", "--verify", "tranche") == ""
    assert not any(map(host.exists, ["/etc/tranche", "/etc/ld.so.preload", "/run/tranche"]))
    assert_runs_a_capped_job(host, "tranche", LIBRARY, **host.ana)
    assert "--guarantee" in host.output("man", "tranche", **host.ana)
    assert host.output("zsh", "-fc", "print -l $^fpath/_tranche(N)").endswith("/_tranche\n")

    assert dpkg(host, "--purge", "tranche").returncode == 0
    written = ("/run/layers/usr/upper", "/run/layers/etc/upper")
    assert host.output("find", *written, "-type", "f", "-path", "*tranche*") == ""


@pytest.mark.parametrize(
    "entry", [LIBRARY, "libtranche.so", f"libm.so.6:{LIBRARY} # ours", "/lib/../lib/libtranche.so"]
)
def test_it_is_not_removed_from_under_ld_so_preload(host, deb, entry):
    install_deb(host, deb)
    host.write("/etc/ld.so.preload", entry)
    refusal = dpkg(host, "--remove", "tranche")
    assert refusal.returncode and "/etc/ld.so.preload names" in refusal.stderr
    assert "ok installed" in host.output("dpkg", "--status", "tranche")
    install_deb(host, deb)

    host.write("/etc/ld.so.preload", f"# {LIBRARY}\n{host.library}\n")
    assert dpkg(host, "--remove", "tranche").returncode == 0
    assert not host.exists(LIBRARY)
