import os
import shutil
from pathlib import Path

import pytest
from cluster_support import Sandbox
from package_support import make
from tenant_support import iterations_per_us

MAINTAINER = {"DEBFULLNAME": "Test Build", "DEBEMAIL": "build@tranche.test"}


def package(build, tmp_path_factory, target):
    dist = tmp_path_factory.mktemp(target)
    make(build, target, f"DIST={dist}", env=MAINTAINER)
    (path,) = dist.iterdir()
    return path


@pytest.fixture(scope="session")
def tarball(build, tmp_path_factory):
    return package(build, tmp_path_factory, "tarball")


@pytest.fixture(scope="session")
def deb(build, tmp_path_factory):
    if not shutil.which("dpkg"):
        pytest.skip("needs dpkg")
    return package(build, tmp_path_factory, "deb")


@pytest.fixture(scope="session")
def wheel(build, tmp_path_factory):
    return package(build, tmp_path_factory, "wheel")


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """What `make install` made. Tests leave it as it is."""
    path = tmp_path_factory.mktemp("prefix")
    make(build, "install", f"PREFIX={path}")
    return path


@pytest.fixture
def older_build(build):
    """The release to upgrade from: this one, unless OLDER_BUILD names the build of another."""
    return Path(os.environ.get("OLDER_BUILD", build))


@pytest.fixture
def host(build, tmp_path, machine):
    """A machine to install on, with a user named ana."""
    iterations_per_us(machine)
    with Sandbox(build, tmp_path) as sandbox:
        sandbox.real = False
        sandbox.env["PATH"] = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
        sandbox.add_user("ana")
        sandbox.output("install", "-d", "--owner=ana", "/run/ana")
        sandbox.ana = {"user": "ana", "cwd": "/run/ana", "env": {"HOME": "/run/ana"}}
        sandbox.output("rm", "-f", "/usr/local/bin/tranche", "/usr/sbin/policy-rc.d")
        # All users share the simulated card.
        sandbox.output(sandbox.build / "bench" / "load", "startup", umask=0)
        yield sandbox
