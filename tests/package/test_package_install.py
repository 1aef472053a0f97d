"""`make install`, `make uninstall` and the tarball."""

import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from package_support import (
    ROOT,
    VERSION,
    assert_runs_a_capped_job,
    attempt,
    download,
    files_under,
    make,
    newest_glibc,
    output,
)

needs_old_glibc = pytest.mark.skipif(
    not os.environ.get("OLD_GLIBC_SYSROOT"), reason="OLD_GLIBC_SYSROOT is not set"
)


def test_an_installed_program_caps_a_job(machine, prefix):
    assert_runs_a_capped_job(machine, prefix / "bin/tranche", prefix / "lib/libtranche.so")


def test_destdir_stages_the_same_tree_and_uninstall_takes_only_that(build, prefix, tmp_path):
    stage = tmp_path / "a stage"
    where = (f"DESTDIR={stage}", "PREFIX=/opt/gpu")
    make(build, "install", *where, umask=0o077)
    assert files_under(stage) == {f"opt/gpu/{name}" for name in files_under(prefix)}
    assert all(path.stat().st_mode & 0o026 == 0o004 for path in stage.rglob("*"))
    assert not list(stage.rglob(".*"))
    manifest = (build / "install_manifest.txt").read_text().splitlines()
    assert {os.path.normpath(name)[1:] for name in manifest} == files_under(stage)

    (stage / "opt/gpu/bin/other").touch()
    make(tmp_path / "no build", "uninstall", *where)
    assert files_under(stage) == {"opt/gpu/bin/other"}
    assert "Tranche is not in" in attempt("make", "-C", ROOT, "uninstall", *where).stderr


def test_uninstall_refuses_while_every_program_preloads_the_library(prefix, tmp_path):
    shutil.copytree(prefix, tmp_path / "usr/local", symlinks=True)
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/ld.so.preload").write_text("/usr/local/lib/libtranche.so\n")
    result = attempt("make", "-C", ROOT, "uninstall", f"DESTDIR={tmp_path}")
    assert result.returncode and "ld.so.preload names /usr/local/lib/libtranche.so" in result.stderr
    assert files_under(tmp_path / "usr/local") == files_under(prefix)


def test_configuring_again_fills_no_new_folder(tmp_path):
    """After `make && sudo make install`, the user could neither empty it nor configure again."""
    configure = ("cmake", "-S", ROOT, "-B", tmp_path, "-DTRANCHE_TESTS=OFF")
    output(*configure)
    for folder, _, _ in os.walk(tmp_path):
        Path(folder, "old").touch()
    output(*configure)
    assert [path for path, _, files in os.walk(tmp_path) if files and "old" not in files] == []
    assert "-flto" in (tmp_path / "compile_commands.json").read_text()


def test_the_limits_file_is_only_an_example(prefix):
    assert {name for name in files_under(prefix) if "limits.conf" in name} == {
        "share/doc/tranche/examples/limits.conf.example"
    }


def test_each_linked_library_has_its_notice(prefix):
    lists = "".join(path.read_text() for path in ROOT.glob("src/*/CMakeLists.txt"))
    packages = set(re.findall(r"tranche_link_static\(\w+ (\S+)", lists))
    assert {"libevent-dev", "libnghttp2-dev"} < packages
    notices = (prefix / "share/doc/tranche/NOTICES").read_text()
    for package in packages:
        assert Path("/usr/share/doc", package, "copyright").read_text().strip() in notices
    assert (prefix / "share/doc/tranche/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


def refusal(folder, flag):
    """What installing says of a configuration that CMake accepts."""
    flags = ("-DTRANCHE_TESTS=OFF", "-DTRANCHE_DISTRIBUTE=ON", "-DCMAKE_BUILD_TYPE=Debug", flag)
    output("cmake", "-S", ROOT, "-B", folder, *flags)
    result = attempt("cmake", "--install", folder, "--prefix", folder / "prefix")
    assert result.returncode and not (folder / "prefix").exists()
    return result.stderr


def test_no_package_is_made_without_a_notice(tmp_path):
    lacking = f"-Dlibevent-dev_NOTICE={tmp_path}/absent"
    assert "licence of libevent-dev" in refusal(tmp_path, lacking)


def test_the_tarball_holds_the_installed_tree(tarball, prefix):
    top = f"tranche-{VERSION}-linux-x86_64"
    with tarfile.open(tarball) as archive:
        names = {member.name for member in archive if not member.isdir()}
        assert all(member.mode & 0o026 == 0o004 for member in archive)
    assert names == {f"{top}/{name}" for name in files_under(prefix)}


def test_a_user_unpacks_the_tarball_moves_it_and_caps_a_job(host, tarball):
    host.output("tar", "xf", download(host, tarball), **host.ana)
    host.output("mv", tarball.name.removesuffix(".tar.gz"), "moved", **host.ana)
    host.output("ln", "-s", "moved/bin/tranche", "link", **host.ana)
    assert host.output("./link", "--version", **host.ana) == f"tranche {VERSION}\n"
    assert_runs_a_capped_job(host, "./link", "/run/ana/moved/lib/libtranche.so", **host.ana)


def test_a_sysroot_that_is_gone_stops_packages_and_no_build(tmp_path):
    assert "OLD_GLIBC_SYSROOT has no" in refusal(tmp_path, f"-DOLD_GLIBC_SYSROOT={tmp_path}/gone")


@needs_old_glibc
def test_a_package_for_an_old_glibc_leaves_the_builds_own_program_alone(build, tarball):
    assert newest_glibc(build / "bin/tranche") > 17


@needs_old_glibc
def test_the_program_runs_on_the_old_glibc_that_it_was_linked_against(host, tarball, tmp_path):
    output("tar", "xf", tarball, "--strip-components=1", "-C", tmp_path)
    assert newest_glibc(tmp_path / "bin/tranche", tmp_path / "lib/libtranche.so") == 17
    root = "/run/old"
    host.output("mkdir", "-p", f"{root}/proc", f"{root}/tmp", f"{root}/dev/shm")
    host.output("mount", "--bind", "/proc", f"{root}/proc")
    sysroot = Path(os.environ["OLD_GLIBC_SYSROOT"])
    host.output("cp", "-a", sysroot / "lib64", tmp_path / "bin", tmp_path / "lib", root)

    def old(*words):
        return host.output("chroot", root, "/bin/tranche", *words)

    # The simulator needs the host's glibc, so there is no GPU here.
    assert '"compute_limit_percent": 20' in old(
        "run", "--compute=20", "--report", "--", "/bin/tranche", "status", "--json"
    )
    job = ("/bin/tranche", "run", "--name=job", "--", "/bin/tranche", "top", "--once", "-i", "0.3")
    old("record", "-o", "/tmp/log.csv", "-i", "100ms", "--", *job)
    assert '"job"' in old("plot", "/tmp/log.csv", "-o", "-")
