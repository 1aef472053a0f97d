"""The text files and the JSON of each release."""

import json
import re
import shutil

import pytest
from cli_support import assert_refused, limits, status
from containers_support import succeeds
from formats_support import Sample, each, having, load_json
from record_support import LATEST, record
from tenant_support import GIB, OUT_OF_MEMORY, eventually, only_tenant, preloaded


def assert_has_shape(new, old, where=""):
    """Every key is still there, and every value is of the same type, or unknown."""
    if isinstance(old, dict) and new is not None:
        for key, value in old.items():
            assert key in new, f"{where}.{key} is gone"
            assert_has_shape(new[key], value, f"{where}.{key}")
    elif isinstance(old, list) and new is not None:
        assert len(new) == len(old), where
        for pair in zip(new, old, strict=True):
            assert_has_shape(*pair, f"{where}[]")
    elif old is not None and new is not None:
        assert type(new) is type(old) or {type(new), type(old)} == {int, float}, where


@each("status.json")
def test_status_has_every_key_that_it_had(machine, holder, folder):
    holder.record(Sample(folder / "tenant.hex"))
    holder.ticket(Sample(folder / "ticket.hex"))
    assert_has_shape(status(machine), load_json(folder / "status.json"))


def test_doctor_has_every_key_that_it_had(machine):
    shown = json.loads(machine.run(machine.tranche, "doctor", "--json", "--prove=memory").stdout)
    for folder in having("doctor.json"):
        assert_has_shape(shown, load_json(folder / "doctor.json"), folder.name)


@each("limits.conf")
def test_a_limits_file_means_the_same(machine, folder):
    result = machine.run(machine.tranche, "limits", folder / "limits.conf", "--user=root")
    assert (result.returncode, result.stderr) == (0, "")
    _, table, rest = re.sub(r" \(line \d+\)", "", result.stdout).split("\n\n")
    assert [line.split() for line in table.splitlines()[1:]] == [
        ["memory", "8G", "16G"],
        ["compute", "25%", "none"],
        ["guarantee", "10%", "30%"],
        ["priority", "low", "normal"],
        ["sms", "32", "64"],
    ]
    assert "for each GPU: 8" in rest and "'/run/tranche'" in rest


@each("share.conf")
def test_a_share_file_binds_its_container(machine, host, folder):
    host.write("/etc/tranche/share.conf", (folder / "share.conf").read_text())
    assert preloaded(machine).open().ask_for(3 * GIB) == OUT_OF_MEMORY
    tenant = only_tenant(machine)
    assert (tenant["name"], tenant["sms_limit"]) == ("half", 32)
    assert limits(tenant) == (3 * GIB, 50, 10, "low")


def test_a_key_of_a_later_release_is_refused_with_its_line(machine):
    for name, flags in [("limits.conf", []), ("share.conf", ["--share"])]:
        path = machine.scratch / name
        path.write_text("bandwidth = 5G\n" + (having(name)[-1] / name).read_text())
        assert_refused(
            machine.run(machine.tranche, "limits", *flags, path), f"{path}:1", "bandwidth"
        )


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_log_with_a_later_column_is_drawn_and_not_continued(machine, name):
    lines = (LATEST / name).read_text().splitlines()
    if name == "log.csv":
        later = [f"{lines[0]},later", *(f"{line},7" for line in lines[1:])]
    else:
        later = [line[:-1] + ',"later":7}' for line in lines]
    path, pages = machine.scratch / name, []
    for text in ("\n".join(lines) + "\n", "\n".join(later) + "\n"):
        path.write_text(text)
        pages.append(machine.run(machine.tranche, "plot", path, "-o", "-").stdout)
    assert pages[0] == pages[1] and "notebook" in pages[0]
    assert_refused(record(machine, "-o", path, "--append", "--duration=1"), "record to a new file")
    assert path.read_text() == text


@each("cdi.json")
def test_a_cdi_spec_is_listed_and_kept(machine, folder):
    stage, path = machine.scratch / "stage", machine.scratch / "cdi" / "tranche.json"
    (stage / "shares").mkdir(parents=True)
    shutil.copy(folder / "share.conf", stage / "shares" / "half.conf")
    text = (folder / "cdi.json").read_text().replace("/var/lib/tranche/cdi", str(stage))
    spec = json.loads(text) | {"cdiVersion": "0.6.0", "annotations": {"from": "later"}}
    path.parent.mkdir()
    path.write_text(json.dumps(spec))
    listed = succeeds(machine, "--list").split()
    assert {"tranche.dev/share=half", "3G", "50%", "10%", "low", "32"} <= set(listed)
    succeeds(machine, "other", "--memory=1G")
    rewritten = load_json(path)
    assert rewritten["devices"].pop()["name"] == "other"
    assert rewritten == spec


@each("deeds")
def test_a_running_pod_keeps_the_terms_of_its_deed(node, folder):
    """They have a cap, which this plugin would not give."""
    (path,) = shutil.copytree(folder / "deeds", node.stage / "deeds").iterdir()
    deed = load_json(path)
    path.write_text(json.dumps(deed | {"from": "later"}))
    units = [f"{deed['card']}::{unit}" for unit in deed["units"]]
    node.kubelet.pods = {"train": [units]}
    node.start()
    node.endpoint.call("PreStartContainer", devices_ids=units)
    (share,) = node.shares()
    assert share.stem == path.stem
    assert {"memory = 8G", "compute = 10.1265%"} <= set(share.read_text().splitlines())
    assert load_json(path) == deed
    node.kubelet.pods = {}
    assert eventually(lambda: not path.exists(), 30)
