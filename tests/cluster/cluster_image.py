"""Builds a container image from this machine's files, so that no test needs a registry."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import tarfile
from collections import namedtuple
from pathlib import Path

from cluster_support import PATH, require
from sandbox_init import SIM_DIR

# `archive` is in the format of `docker save`, which Podman and containerd both import.
Image = namedtuple("Image", "name archive")

PODMAN = ("podman", "--cgroup-manager=cgroupfs", "--events-backend=none")
PODMAN_RUN = ("run", "--rm", "--interactive", "--pull=never", "--network=none")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def client_files(build):
    """The simulator lies where the loader looks unasked, as a runtime's driver does."""
    return {
        "/bin/puppet": build / "tests" / "tenant" / "puppet",
        "/bin/load": build / "bench" / "load",
        "/usr/lib/libcuda.so.1": build / "sim" / "libcuda.so.1",
        "/usr/lib/libnvidia-ml.so.1": build / "sim" / "libnvidia-ml.so.1",
    }


def libraries_of(files):
    listed = "".join(output_of("ldd", file) for file in files)
    return {path: path for path in re.findall(r"(/\S+) \(0x", listed)}


def add(archive, name, content=b"", **fields):
    entry = tarfile.TarInfo(str(name).lstrip("/"))
    entry.size = len(content)
    for field, value in ({"mode": 0o755} | fields).items():
        setattr(entry, field, value)
    archive.addfile(entry, io.BytesIO(content))


def layer_of(files):
    applets = {f"/bin/{name}" for name in output_of(files["/bin/busybox"], "--list").split()}
    directories = {parent for name in files for parent in Path(name).parents[:-1]}
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        for directory in sorted(directories | {Path("/etc"), Path("/run")}):
            add(archive, directory, type=tarfile.DIRTYPE)
        add(archive, "/tmp", type=tarfile.DIRTYPE, mode=0o1777)
        for name, source in files.items():
            add(archive, name, Path(source).read_bytes())
        for name in sorted(applets - files.keys()):
            add(archive, name, type=tarfile.SYMTYPE, linkname="busybox")
    return layer.getvalue()


def build_image(name, archive_path, files, linked_for=()):
    """An image of busybox and `files` (the path inside: the source), with the libraries that they
    and those in `linked_for` need. Left alone it sleeps, so it serves as a pod's pause image."""
    require("busybox", "ldd")
    files = {"/bin/busybox": shutil.which("busybox", path=PATH)} | files
    layer = layer_of(libraries_of([*files.values(), *linked_for]) | files)
    config = {
        "architecture": ARCHITECTURES[platform.machine()],
        "os": "linux",
        "config": {
            "Env": ["PATH=/usr/bin:/bin", f"TRANCHE_SIM_DIR={SIM_DIR}"],
            "Cmd": ["sleep", "86400"],
        },
        "history": [{"comment": "Podman builds only on an image that accounts for its layers."}],
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(archive_path, "w") as archive:
        add(archive, "manifest.json", json.dumps(manifest).encode())
        add(archive, "config.json", json.dumps(config).encode())
        add(archive, "layer.tar", layer)
    return Image(name, archive_path)


def require_containers(sandbox, image, *flags, **options):
    """Loads the image into Podman, and skips the test unless a container with these flags runs."""
    require("podman", "conmon")
    with image.archive.open() as archive:
        sandbox.require("Podman's storage", *PODMAN, "load", "--quiet", stdin=archive, **options)
    words = (*PODMAN, *PODMAN_RUN, *flags, image.name, "true")
    sandbox.require(" ".join(["a container", *flags]), *words, input="", **options)
