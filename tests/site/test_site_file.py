"""How the limits file is read, seen through `tranche limits`."""

import re
from pathlib import Path

import pytest
from cli_support import assert_refused
from site_support import LIMITS

EXAMPLE = Path(__file__).resolve().parents[2] / "packaging" / "limits.conf.example"
PLAIN = """\
[everyone]
max-memory = 8G
default-compute = 20%
[user root]
max-guarantee = 0
max-priority = normal
"""
MEANT = {
    "memory": ("-", "8G"),
    "compute": ("20%", "-"),
    "guarantee": ("-", "0%"),
    "priority": ("-", "normal"),
    "sms": ("-", "-"),
}


def shown(result):
    """Each limit's default and ceiling."""
    assert result.returncode == 0, result.stderr
    table = re.sub(r" \(line \d+\)", "", result.stdout.split("\n\n")[1])
    return {name: tuple(cells) for name, *cells in map(str.split, table.splitlines()[1:])}


def check(machine, content, *words):
    draft = machine.scratch / "draft.conf"
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    return machine.run(machine.tranche, "limits", draft, "--user=root", *words)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "\ufeff" + PLAIN.rstrip(),
        PLAIN.upper(),
        PLAIN.title().replace("-", "_"),
        PLAIN.replace("\n", "\n\n  # a = b\n; [c]\n\t"),
        PLAIN.replace("\n", " \t# why\n"),
        PLAIN.replace(" = ", "=").replace("8G", '"8 GiB" ; quoted'),
        PLAIN.replace(" ", "\u00a0 ").replace("[user\u00a0", "[ user"),
        PLAIN.replace("[everyone]\n", "").replace("root", "0"),
    ],
)
def test_it_reads_the_same_however_it_is_typed(machine, content):
    assert shown(check(machine, content)) == MEANT


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("\r\n\r\nmax-memory = 8\r\n", ":3: max-memory: '8' is ambiguous without a unit"),
        ("max-compute = 0", "or none for no limit"),
        ("max-memory =", ":1: max-memory: '' is empty"),
        ("memory = 8G", ":1: unknown key 'memory'; write max-memory for a ceiling"),
        ("max-memroy = 8G", ":1: unknown key 'max-memroy'"),
        ("max-memory 8G", ":1: 'max-memory 8G' is not a setting"),
        ("max-memory = '8G", ":1: the closing ' is missing"),
        ("max-memory = 8G\nMAX_MEMORY = 4G", ":2: max-memory was already given on line 1"),
        ("max-memory = 4G\ndefault-memory = 8G", ":2: default-memory = 8G is not within"),
        ("default-guarantee = 50\ndefault-compute = 30", ":2: the guarantee of 50%"),
        ("[user root", ":1: the closing ] is missing"),
        ("[user root] max-memory = 8G", ":1: 'max-memory = 8G' follows the closing ]"),
        ("[users]", ":1: unknown section 'users'"),
        ("[user]", ":1: unknown section 'user'"),
        ("[user root, 1]", ":1: 'root, 1' is a list"),
        ("[user 0]\n[user 1]\n[user 0]", ":3: this section was already given on line 1"),
        ("[user root]\n[USER Root]", ":2: this section was already given on line 1"),
        ("[user 1]\nmax-sms = 0.5", ":2: max-sms: '0.5' is not a whole number"),
        ("[group no-such-group]", ":1: the system knows no group 'no-such-group'"),
        ("state-dir = run", ":1: state-dir: 'run' is not an absolute path"),
        ("[user 0]\nstate-dir = /run", ":2: state-dir is for everyone"),
        ("shards-per-gpu = 8", ":1: shards-per-gpu belongs under [slurm]"),
        ("[slurm]\nshards-per-gpu = 8.5", ":2: shards-per-gpu: '8.5' is not a whole number"),
        ("[slurm]\nmax-memory = 8G", ":2: unknown key 'max-memory'"),
        ("\x1b[2J = 1", "'\\x1b[2J'"),
        ("max-memory = 8G\n\0", ":2: there is a zero byte"),
        pytest.param(PLAIN.encode("utf-16"), ":1: the file is UTF-16", id="utf-16"),
        pytest.param("#" * (1 << 20) + "\n", " is larger than 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_given_with_its_line_and_cause(machine, content, said):
    assert_refused(check(machine, content), "draft.conf:" if said[0] == ":" else "", said)


def test_what_is_no_file_is_refused(machine):
    limits = (machine.tranche, "limits")
    assert_refused(machine.run(*limits, machine.scratch), "is a directory")
    assert_refused(machine.run(*limits, "/dev/zero"), "not a regular file")
    assert_refused(machine.run(*limits, machine.scratch / "absent"), "there is no file")
    assert_refused(machine.run(*limits, "--user=no-such-user"), "knows no user")


def test_an_unknown_user_binds_nobody_and_is_pointed_out(machine):
    result = check(machine, PLAIN + "[user no-such-user]\nmax-memory = 1G\n")
    assert shown(result) == MEANT
    assert "draft.conf:7: the system knows no user 'no-such-user'" in result.stderr


def test_the_example_is_in_order_with_every_line_turned_on(machine, host):
    assert shown(host.tranche("root", "limits", EXAMPLE, "--user=ana"))["memory"] == ("-", "50%")
    whole = re.sub(r"^# (?=\[|[\w-]+ = )", "", EXAMPLE.read_text(), flags=re.M)
    host.limits(whole.replace("inference", "cyd"))
    result = host.tranche("ana", "limits")
    assert (shown(result)["memory"], result.stderr) == (("25%", "25%"), "")
    assert "shards for each GPU: 8\n" in result.stdout
    assert shown(host.tranche("root", "limits"))["memory"] == ("none", "none")


def test_a_user_beats_their_first_group_which_beats_everyone(host):
    host.limits(
        "[user ana]\nmax-memory = none\n"
        "[group staff]\nmax-memory = 30G\n"
        "[GROUP STUDENTS]\nmax-memory = 4G\nmax-compute = 20\n"
        "[everyone]\nmax-memory = 16G\nmax-compute = 50\ndefault-compute = 40\n"
    )
    wanted = {"ana": ("none", "20%", "20%"), "bob": ("30G", "20%", "20%")}
    for user, limits in (wanted | {"cyd": ("16G", "40%", "50%")}).items():
        result = host.tranche("root", "limits", "--user", user)
        assert (shown(result)["memory"][1], *shown(result)["compute"]) == limits
    assert "16G (line 9)" in result.stdout


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (("chmod", "666", LIMITS), f"{LIMITS} may be written by every user (mode 666)"),
        (("chmod", "664", LIMITS), f"{LIMITS} may be written by its group"),
        (("chown", "ana", LIMITS), f"{LIMITS} belongs to uid 7001"),
        (("chmod", "1777", "/etc/tranche"), "/etc/tranche may be written by every user"),
        (("chown", "ana", "/etc/tranche"), "/etc/tranche belongs to uid 7001"),
        (("chmod", "600", LIMITS), "Permission denied; give it mode 644"),
        (("ln", "-sf", "gone", LIMITS), "is a link that leads nowhere"),
    ],
)
def test_only_a_file_that_root_alone_writes_and_all_read_is_trusted(machine, host, command, said):
    host.limits(PLAIN)
    assert machine.run(*command).returncode == 0
    assert_refused(host.tranche("bob", "limits"), said)
    puppet = host.puppet("bob")
    assert puppet.do("init") != 0
    assert said in puppet.said()[0]


def test_a_share_file_can_be_checked(machine):
    draft = machine.scratch / "share.conf"
    draft.write_text("\ufeffNAME = 'a #1'\r\nMemory = 4096m # half\r\n")
    result = machine.run(machine.tranche, "limits", "--share", draft)
    assert "tenant 'a #1'" in result.stdout
    assert re.search(r"^memory +4G$", result.stdout, re.M)
