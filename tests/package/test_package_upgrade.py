"""Tenants that run while the files under them are replaced or removed."""

import shutil

import pytest
from package_support import (
    CAPPED,
    assert_capped,
    download,
    dpkg,
    install_deb,
    make,
    output,
)
from tenant_support import Puppet, tenants

FILES = ("bin/tranche", "lib/libtranche.so")
# A tenant's script, which starts its first CUDA program only when told to.
LATER = ("sh", "-c", 'echo 0; read -r _; "$0"')


def put_older_files(older_build, root):
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(older_build / name, root / name)


def by_make(host, older_build, request):
    """Each way installs the older release, and returns its prefix, an upgrade and a removal."""
    root = host.scratch / "prefix"
    put_older_files(older_build, root)
    words = (request.getfixturevalue("build"), f"PREFIX={root}")
    return root, lambda: make(*words, "install"), lambda: make(*words, "uninstall")


def by_tar(host, older_build, request):
    root = host.scratch / "prefix"
    put_older_files(older_build, root)
    unpack = ("tar", "xf", request.getfixturevalue("tarball"), "--strip-components=1", "-C", root)
    return root, lambda: output(*unpack), lambda: shutil.rmtree(root)


def by_dpkg(host, older_build, request):
    deb, tree = request.getfixturevalue("deb"), host.scratch / "older"
    output("dpkg-deb", "--raw-extract", deb, tree)
    put_older_files(older_build, tree / "usr")
    output("sed", "-i", "/^Version:/s/$/~older/", tree / "DEBIAN/control")
    output("dpkg-deb", "-Znone", "--build", tree)
    install_deb(host, f"{tree}.deb")

    def remove():
        result = dpkg(host, "--remove", "tranche")
        assert result.returncode == 0 and "tenants are running" in result.stderr

    return "/usr", lambda: install_deb(host, deb), remove


def by_pip(host, older_build, request):
    root = host.scratch / "venv"
    host.output("/usr/bin/python3", "-m", "venv", "--without-pip", root)
    pip = ("/usr/bin/python3", "-m", "pip", "--python", root / "bin/python")
    wheel = download(host, request.getfixturevalue("wheel"))
    install = (*pip, "install", "--no-index", "--force-reinstall", wheel)
    host.output(*install)
    put_older_files(older_build, root)
    remove = (*pip, "uninstall", "--yes", "tranche")
    return root, lambda: host.output(*install), lambda: host.output(*remove)


def mps_processes(host):
    return host.run("sh", "-c", "grep -l 'tranche-keeper\\|nvidia-cuda-mps' /proc/*/comm").stdout


@pytest.mark.parametrize("way", [by_make, by_tar, by_dpkg, by_pip], ids=lambda way: way.__name__)
def test_tenants_run_on_through_an_upgrade_and_a_removal(host, older_build, request, way):
    root, upgrade, remove = way(host, older_build, request)
    host.env["PATH"] = f"{host.build}/sim:{host.env['PATH']}"
    run = (f"{root}/bin/tranche", "run", *CAPPED)
    reported = Puppet(host, [*run, "--name=reported", "--report", "--"]).open()
    concurrent = Puppet(host, [*run, "--name=concurrent", "--concurrent", "--"]).open()
    script = Puppet(host, [*run, "--name=script", "--", *LATER])
    script.receive()
    assert mps_processes(host)

    upgrade()
    maps = host.read(f"/proc/{reported.do('pid')}/maps")
    assert "libtranche.so (deleted)" in maps
    script.send()
    assert_capped(script.open())
    newcomer = Puppet(host, [*run, "--name=concurrent", "--concurrent", "--"]).open()
    host.output(run[0], "set", "reported", "--memory=2G")
    assert reported.memory().total == 2 << 30
    assert {tenant["name"] for tenant in tenants(host)} == {"reported", "concurrent", "script"}

    remove()
    assert not host.exists(run[0])
    assert_capped(reported)
    for puppet in (reported, concurrent, script, newcomer):
        puppet.work(3, 100)
        puppet.finish()
    assert "reported on GPU 0: GPU time" in reported.said()[-1]
    host.wait_until(lambda: not mps_processes(host), "the keeper to stop the daemon")


def test_a_program_started_at_any_moment_of_an_install_finds_a_whole_library(
    machine, build, prefix, tmp_path
):
    root = tmp_path / "prefix"
    shutil.copytree(prefix, root, symlinks=True)
    loop = "echo; until [ -e done ]; do grep -q libtranche /proc/self/maps || exit 1; done"
    tenant = machine.start(root / "bin/tranche", "run", "--", "sh", "-c", loop, cwd=tmp_path)
    tenant.stdout.readline()
    for _ in range(10):
        output("cmake", "--install", build, "--prefix", root)
    (tmp_path / "done").touch()
    assert (tenant.wait(), tenant.stderr.read()) == (0, "")
