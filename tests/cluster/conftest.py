import pytest
from cluster_image import build_image, client_files
from cluster_support import Sandbox


@pytest.fixture
def sandbox(build, tmp_path):
    with Sandbox(build, tmp_path) as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def module_sandbox(build, tmp_path_factory):
    """One for all of a file's tests, where the daemons are slow to start."""
    with Sandbox(build, tmp_path_factory.mktemp("sandbox")) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def image(build, tmp_path_factory):
    """Busybox, glibc, the simulator, /bin/puppet and /bin/load. A container that mounts the
    sandbox's `sim_dir` at the same path shares its cards; any other has cards of its own."""
    archive = tmp_path_factory.mktemp("image") / "client.tar"
    mounted = [build / "lib" / "libtranche.so", build / "bin" / "tranche"]
    return build_image("localhost/client:1", archive, client_files(build), linked_for=mounted)
