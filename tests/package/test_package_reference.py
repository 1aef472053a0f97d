"""The manual page and the completions, held against the program."""

import re

import pytest
from cli_support import hold
from cluster_support import require
from package_support import ROOT, VERSION, attempt, output
from shell_support import Fish, Typist


@pytest.fixture(scope="module")
def flags_of(prefix):
    """Each command's flags: all that start a line of its help, read apart from the generator."""
    program = prefix / "bin/tranche"
    listing = re.search(r"Commands:\n(.*?)\n\n", output(program, "--help"), re.S)[1]
    found = {}
    for command in re.findall(r"^  (\S+)", listing, re.M):
        heads = re.findall(r"^ {2,6}(-.*?)(?:  |$)", output(program, command, "--help"), re.M)
        found[command] = set(re.findall(r"(?:^| )(--?[a-z][a-z-]*)", " ".join(heads)))
    assert {"--memory", "--report", "-h"} < found["run"]
    return found


def test_the_help_has_every_flag_in_the_programs_tables(flags_of):
    source = "".join(path.read_text() for path in (ROOT / "src/cli").rglob("*.c"))
    accepted = {f"--{name}" for name in re.findall(r'\{"([a-z-]+)", \w+_argument', source)}
    assert "--json" in accepted
    assert accepted - set.union(*flags_of.values()) == set()


def test_the_manual_page_has_each_command_with_each_flag(prefix, flags_of):
    require("man")
    settings = {"MANPATH": f"{prefix}/share/man", "MANWIDTH": "100", "LC_ALL": "C.UTF-8"}
    page = attempt("man", "--warnings=w", "tranche", env=settings)
    assert (page.returncode, page.stderr) == (0, "")
    assert f"Tranche {VERSION}" in page.stdout
    _, *parts = re.split(r"^   (\S+)\n", page.stdout, flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert sections.keys() == flags_of.keys()
    for command, section in sections.items():
        said = re.sub(r"\s+", "", output(prefix / "bin/tranche", command, "--help"))
        assert re.sub(r"\s+", "", section).startswith(said.removeprefix("Usage:"))
    assert "\n         tranche status --json | jq '.gpus[].unmanaged'\n" in sections["status"]


@pytest.fixture(params=["bash", "zsh", "fish"])
def shell(request, machine, prefix, tmp_path):
    require(request.param)
    folder = tmp_path / "work"
    (folder / "logs").mkdir(parents=True)
    (folder / "log.csv").touch()
    env = machine.environment(
        {
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "HOME": tmp_path,
            "INSTALLED": prefix,
            "XDG_DATA_DIRS": f"{prefix}/share:/usr/share",
            "LC_ALL": "C.UTF-8",
        }
    )
    # Without this, fish starts to read every manual page.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    shell = Fish(env, folder) if request.param == "fish" else Typist(request.param, env, folder)
    yield shell
    shell.close()


def bare(words):
    """Shells differ in the marks that they put around a match."""
    return {word.rstrip("=/").rpartition("=")[2] for word in words}


def test_each_command_and_each_flag_is_offered(shell, flags_of):
    assert shell.offers("tranche ") == shell.offers("tranche help ") == flags_of.keys()
    assert shell.offers("tranche --") == {"--help", "--version"}
    for command, flags in flags_of.items():
        assert bare(shell.offers(f"tranche {command} -")) == flags, command


VALUES = {
    "tranche run --priority ": {"high", "normal", "low"},
    "tranche run --memory 4G --priority=h": {"high"},
    "tranche run --gpu 0:1 --rep": {"--report"},
    "tranche run --memory ": set(),
    "tranche set train --comp": {"--compute"},
    "tranche record --format j": {"jsonl"},
    "tranche top -s th": {"throttled"},
    "tranche pause --user roo": {"root"},
    "tranche plot lo": {"log.csv", "logs"},
    "tranche exporter -f log.": {"log.csv"},
    "tranche exporter --hpc-job-mapping-dir lo": {"logs"},
    "tranche cdi half --output log.": {"log.csv"},
    "tranche status lo": set(),
    "tranche nonsense --": set(),
    "tranche run --memory=4G -- tranch": {"tranche"},
    "tranche run --name x tranch": {"tranche"},
    "tranche record -o x.csv -- tranche run --gpu 0:1 --conc": {"--concurrent"},
    "tranche run --gpu=0:1 tranche status --j": {"--json"},
}


def test_values_and_the_command_to_run_are_completed(shell):
    assert {line: bare(shell.offers(line)) for line in VALUES} == VALUES


def test_tenants_names_are_offered_as_they_are(machine, shell, tmp_path):
    names = {"train", "two words", "$(touch ran)", "it's *", 'q"\\', "é"}
    for name in names:
        hold(machine, f"--name={name}")
    for start in ("set", "pause --evict", "resume --user root", "set --memory 4G", "run --name"):
        assert shell.offers(f"tranche {start} ") == names, start
    assert shell.offers("tranche set tr") == {"train"}
    assert shell.offers("tranche set two\\ ") == {"two words"}
    assert not shell.offers("tranche pause train ") & names
    assert not (tmp_path / "work/ran").exists()


def test_only_root_is_offered_other_users_tenants(host):
    for name, options in (("roots", {}), ("anas", host.ana)):
        hold(host, f"--name={name}", **options)
    assert host.output(host.tranche, "complete-tenants", **host.ana) == "anas\n"
    assert sorted(host.output(host.tranche, "complete-tenants").split()) == ["anas", "roots"]
