"""`tranche cdi`: the spec, the plain arguments and the staged files."""

import json
import os
import stat

import pytest
from cli_support import install, status
from containers_support import LIBRARY, PROGRAM, arguments, cdi, succeeds


@pytest.fixture
def spec(machine):
    return machine.scratch / "cdi" / "tranche.json"


@pytest.fixture
def stage(machine):
    return machine.scratch / "stage"


def devices(spec):
    listed = json.loads(spec.read_text())["devices"]
    return {device["name"]: device["containerEdits"] for device in listed}


def files_under(*directories):
    found = (file for top in directories for file in top.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in found if file.name != "lock"}


def listed(machine):
    """The rows, of which a wide table prints several parts."""
    rows = {}
    for part in succeeds(machine, "--list").strip().split("\n\n"):
        heading, *lines = (line.split() for line in part.splitlines())
        for line in lines:
            rows.setdefault(line[0], {}).update(zip(heading[1:], line[1:], strict=True))
    return rows


def assert_refused(result, *parts):
    assert (result.returncode, result.stdout) == (125, ""), result.stderr
    assert all(part in result.stderr for part in parts), result.stderr


def test_a_share_is_a_device_with_the_mounts_that_it_needs(machine, spec, stage):
    said = succeeds(machine, "half", "--memory", "40 GB", "--compute=50", umask=0o077)
    assert said == "tranche.dev/share=half\n"
    mounts = [
        (stage / "libtranche.so", LIBRARY, "ro"),
        (stage / "tranche", PROGRAM, "ro"),
        (stage / "ld.so.preload", "/etc/ld.so.preload", "ro"),
        (stage / "shares" / "half.conf", "/etc/tranche/share.conf", "ro"),
        (machine.state, "/run/tranche", "rw"),
    ]
    edits = {
        "env": ["TRANCHE_STATE_DIR=/run/tranche"],
        "mounts": [
            {"hostPath": str(source), "containerPath": target, "options": ["bind", access]}
            for source, target, access in mounts
        ],
    }
    assert json.loads(spec.read_text()) == {
        "cdiVersion": "0.5.0",
        "kind": "tranche.dev/share",
        "devices": [{"name": "half", "containerEdits": edits}],
    }
    assert (stage / "shares" / "half.conf").read_text() == (
        "name = half\nstate-dir = /run/tranche\nmemory = 40G\ncompute = 50%\n"
    )
    assert (stage / "libtranche.so").read_bytes() == machine.library.read_bytes()
    assert (stage / "ld.so.preload").read_text() == f"{LIBRARY}\n"
    paths = [spec, stage, *(source for source, _, _ in mounts)]
    modes = [stat.S_IMODE(path.stat().st_mode) for path in paths]
    assert modes == [0o644, 0o755, 0o755, 0o755, 0o644, 0o644, 0o1777]

    volumes = [word for mount in mounts for word in ("-v", ":".join(map(str, mount)))]
    assert arguments(machine, "half") == [*volumes, "-e", *edits["env"]]


def test_shares_are_added_changed_listed_and_removed(machine, spec, stage):
    succeeds(machine, "aa", "--memory=1G")
    succeeds(machine, "--guarantee=20", "--priority=high", "--name", "bb")
    succeeds(machine, "aa", "--compute=10", "--sms=25%")
    arguments(machine, "cc", "--memory=50%")
    unset = dict.fromkeys(["MEMORY", "COMPUTE", "GUARANTEE", "PRIORITY", "SMS", "GPUS"], "-")
    assert listed(machine) == {
        "aa": unset | {"COMPUTE": "10%", "SMS": "25%", "DEVICE": "tranche.dev/share=aa"},
        "bb": unset | {"GUARANTEE": "20%", "PRIORITY": "high", "DEVICE": "tranche.dev/share=bb"},
        "cc": unset | {"MEMORY": "50%", "DEVICE": "-"},
    }
    succeeds(machine, "--remove", "aa")
    assert list(devices(spec)) == ["bb"]
    for name in ("bb", "cc"):
        succeeds(machine, "--remove", name)
    assert not spec.exists()
    assert not any((stage / "shares").iterdir())


def test_commands_at_once_lose_no_share(machine, spec, stage):
    names = [f"share{i}" for i in range(6)]
    words = (machine.tranche, "cdi", "-o", spec, "--dir", stage, "--memory=1G")
    assert [process.wait() for process in [machine.start(*words, n) for n in names]] == [0] * 6
    assert sorted(devices(spec)) == names


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_what_an_editor_added_to_the_spec_is_kept(machine, spec, start):
    succeeds(machine, "first", "--memory=1G")
    edited = json.loads(spec.read_text()) | {"containerEdits": {"env": ["SITE=a"]}}
    edited["devices"].append({"name": "theirs", "containerEdits": {"env": ["A=b"]}})
    spec.write_text(start + json.dumps(edited, indent=1).replace("\n", "\r\n"))
    succeeds(machine, "second", "--memory=2G")
    now = json.loads(spec.read_text())
    assert now["devices"].pop()["name"] == "second"
    assert now == edited


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"kind": }', "tranche.json:2: this is not JSON"),
        ('{"kind": "nvidia.com/gpu", "devices": []}', "not a CDI spec of the kind"),
        ('{"kind": "tranche.dev/share"}', "no list of devices"),
    ],
)
def test_a_file_that_is_not_our_spec_is_left_alone(machine, spec, text, cause):
    spec.parent.mkdir()
    spec.write_text(text)
    assert_refused(cdi(machine, "half", "--memory=1G"), cause)
    assert spec.read_text() == text


def test_gpus_are_chosen_by_uuid_and_kept_until_the_share_is_defined_again(machine, spec):
    machine.env["TRANCHE_SIM_GPUS"] = "3"
    uuids = [gpu["uuid"] for gpu in status(machine)["gpus"]]
    chosen = f"CUDA_VISIBLE_DEVICES={uuids[2]},{uuids[0]}"
    succeeds(machine, "two", "--memory=1G", "--gpu=2,0")
    for words in (["--refresh"], ["two"]):
        succeeds(machine, *words)
        assert devices(spec)["two"]["env"][1:] == [chosen]
    assert arguments(machine, "two")[-2:] == ["-e", chosen]
    assert listed(machine)["two"]["GPUS"] == f"{uuids[2]},{uuids[0]}"
    succeeds(machine, "two", "--memory=2G")
    assert devices(spec)["two"]["env"][1:] == []


def test_a_rewrite_leaves_the_file_that_a_container_has(machine, stage):
    succeeds(machine, "half", "--memory=1G")
    machine.tranche = install(machine, machine.scratch / "next")
    upgraded = machine.library.read_bytes() + b"\0"
    (machine.scratch / "next" / "lib" / "libtranche.so").write_bytes(upgraded)
    share, library = stage / "shares" / "half.conf", stage / "libtranche.so"
    with share.open() as old_share, library.open("rb") as old_library:
        succeeds(machine, "half", "--memory=2G")
        assert "memory = 1G" in old_share.read()
        assert old_library.read() == machine.library.read_bytes()
    assert "memory = 2G" in share.read_text()
    assert library.read_bytes() == upgraded


def test_a_refresh_follows_the_state_directory_and_makes_it(machine, spec):
    succeeds(machine, "half", "--memory=1G")
    moved = machine.scratch / "moved"
    succeeds(machine, "--refresh", env={"TRANCHE_STATE_DIR": moved})
    assert devices(spec)["half"]["mounts"][-1]["hostPath"] == str(moved)
    assert moved.is_dir()


def test_directories_that_an_engine_made_for_missing_files_give_way(machine, stage):
    succeeds(machine, "half", "--memory=1G")
    before = files_under(stage)
    for file in before:
        file.unlink()
        file.mkdir()
    (stage / "shares" / "gone.conf").mkdir()
    succeeds(machine, "half", "--memory=1G")
    succeeds(machine, "--remove", "gone")
    assert files_under(stage) == before
    assert os.listdir(stage / "shares") == ["half.conf"]


def test_a_spec_has_a_suffix_that_engines_read(machine, stage):
    words = (machine.tranche, "cdi", "half", "--memory=1G", "--dir", stage, "-o")
    assert machine.run(*words, machine.scratch / "a.yaml").returncode == 0
    assert list(devices(machine.scratch / "a.yaml")) == ["half"]
    assert_refused(machine.run(*words, machine.scratch / "a.yml"), "ends in .json or .yaml")


def test_a_spec_can_be_printed(machine, stage):
    words = ("cdi", "half", "--memory=1G", "-o", "-", "--dir", "stage/")
    result = machine.run(machine.tranche, *words, cwd=machine.scratch)
    (device,) = json.loads(result.stdout)["devices"]
    assert device["containerEdits"]["mounts"][0]["hostPath"] == str(stage / "libtranche.so")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--memory=1G"], "needs a share's name"),
        (["hlaf"], "there is no share 'hlaf'; give it a limit"),
        (["--args", "hlaf"], "there is no share 'hlaf'"),
        (["--remove", "hlaf"], "there is no share 'hlaf'"),
        (["half", "other", "--memory=1G"], "one share's name"),
        (["../half", "--memory=1G"], "cannot be a share's name"),
        (["half-", "--memory=1G"], "cannot be a share's name"),
        (["half", "--memory=8"], "did you mean 8G?"),
        (["half", "--memory=900G"], "--memory: 900G is more than"),
        (["half", "--compute=10", "--guarantee=20"], "--guarantee"),
        (["half", "--memory=1G", "--gpu=7"], "is not the index or UUID of a GPU"),
        (["half", "--memory=1G", "--gpu=auto"], "give an index or a UUID"),
        (["half", "--remove", "--memory=1G"], "--remove takes no limits"),
        (["half", "--list"], "--list is for all shares"),
        (["half", "--args", "--remove"], "do not go together"),
    ],
)
def test_a_mistake_changes_nothing(machine, spec, stage, words, cause):
    succeeds(machine, "half", "--memory=2G")
    before = files_under(spec.parent, stage)
    assert_refused(cdi(machine, *words), cause)
    assert files_under(spec.parent, stage) == before


@pytest.mark.parametrize("folder", ["a b", "a:b", "$(id)", "a\nb", "a'b", "a*"])
def test_a_path_that_a_shell_would_change_is_only_for_a_spec(machine, folder):
    place = machine.scratch / folder
    assert_refused(cdi(machine, "half", "--memory=1G", "--args", place=place), "plain -v argument")
    succeeds(machine, "half", "--memory=1G", place=place)
    (mount, *_) = devices(place / "cdi" / "tranche.json")["half"]["mounts"]
    assert mount["hostPath"] == str(place / "stage" / "libtranche.so")


def test_a_path_that_json_cannot_hold_is_refused(machine):
    place = machine.scratch / os.fsdecode(b"caf\xe9")
    assert_refused(cdi(machine, "half", "--memory=1G", place=place), "valid UTF-8")


def test_a_library_that_would_ignore_the_share_is_refused(machine):
    machine.tranche = install(machine, machine.scratch / "mixed")
    older = machine.library.read_bytes().replace(b"share.conf", b"other.conf")
    (machine.scratch / "mixed" / "lib" / "libtranche.so").write_bytes(older)
    assert_refused(cdi(machine, "half", "--memory=1G"), "older release")
