"""The wheel, in each of pip's layouts, and pip from a git URL."""

import re
import shutil
import sys
import zipfile

import pytest
from package_support import (
    ROOT,
    VERSION,
    assert_runs_a_capped_job,
    attempt,
    download,
    files_under,
    newest_glibc,
    output,
)

PIP = "/usr/bin/python3 -m pip"
# How to install, where the program then is on PATH, and where the library is.
LAYOUTS = {
    "venv": (
        f"/usr/bin/python3 -m venv --without-pip env && {PIP} --python env/bin/python install",
        "env/bin",
        "env/lib",
    ),
    "user": (f"{PIP} install --user --break-system-packages", ".local/bin", ".local/lib"),
    "pipx": (
        "PIPX_HOME=$HOME/pipx /usr/bin/python3 -m pipx install",
        ".local/bin",
        "pipx/venvs/tranche/lib",
    ),
}


def test_the_wheel_is_small_whole_and_tagged_with_the_glibc_that_it_needs(wheel, prefix, tmp_path):
    assert wheel.stat().st_size < 5 << 20
    assert wheel.name.startswith(f"tranche-{VERSION}-py3-none-manylinux")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    data = tmp_path / f"tranche-{VERSION}.data"
    assert files_under(data / "data") == files_under(prefix) - {"bin/tranche"}
    (claimed,) = re.findall(r"manylinux_2_(\d+)_x86_64", wheel.name)
    assert int(claimed) == newest_glibc(data / "scripts/tranche", data / "data/lib/libtranche.so")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_user_installs_the_wheel_and_caps_a_job(host, wheel, layout):
    install, programs, libraries = LAYOUTS[layout]
    host.ana["env"] |= {"PATH": f"/run/ana/{programs}:/usr/bin:/bin", "PIP_NO_INDEX": 1}
    host.output("sh", "-c", f'{install} "$0"', download(host, wheel), **host.ana)
    assert host.output("head", "--bytes=4", f"{programs}/tranche", **host.ana) == "\x7fELF"
    assert_runs_a_capped_job(host, "tranche", f"/run/ana/{libraries}/libtranche.so", **host.ana)


@pytest.fixture(scope="module")
def pip_install(tmp_path_factory):
    """The command that installs from a repository of the working tree, and the new environment."""
    repository, venv = (tmp_path_factory.mktemp(name) for name in ("repository", "venv"))
    listed = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    author = ("-c", "user.name=test", "-c", "user.email=")
    for words in (["init"], ["add", "--all"], [*author, "commit", "--message=All"]):
        output("git", *words, cwd=repository)
    output(sys.executable, "-m", "venv", venv)
    return (venv / "bin/pip", "install", "--no-cache-dir", f"git+file://{repository}"), venv


def test_pip_names_all_that_is_missing_at_once(pip_install, tmp_path):
    for header in ("jansson.h", "nghttp2/nghttp2.h"):
        (tmp_path / header).parent.mkdir(exist_ok=True)
        (tmp_path / header).write_text("#error as good as missing\n")
    result = attempt(*pip_install[0], env={"CPATH": str(tmp_path)})
    assert result.returncode
    assert "apt-get install libjansson-dev libnghttp2-dev\n" in result.stderr


def test_pip_builds_only_what_it_installs_from_a_git_url(machine, pip_install, tmp_path):
    command, venv = pip_install
    # The wheel's tests cover the optimised build, which takes twice as long.
    settings = (f"build-dir={tmp_path / 'build'}", "cmake.build-type=Debug")
    output(*command, *(f"--config-settings={setting}" for setting in settings))
    built = {path.relative_to(tmp_path / "build").parts[0] for path in tmp_path.rglob("*.c.o")}
    assert "src" in built and not built & {"sim", "bench", "tests"}
    assert_runs_a_capped_job(machine, venv / "bin/tranche", venv / "lib/libtranche.so")

    output(venv / "bin/pip", "uninstall", "--yes", "tranche")
    assert [name for name in files_under(venv) if "tranche" in name] == []
