"""Facts about a release that more than one file states."""

import re

from source_tools import SOURCE

ROOT = SOURCE.parent


def checked_before_a_build():
    script = (ROOT / "scripts/dependencies.sh").read_text()
    return set(re.findall(r"need (\S+)", re.search(r" build\)\n(.*?);;", script, re.S)[1]))


def test_the_chart_has_the_programs_version(machine):
    version = machine.run(machine.tranche, "--version").stdout.split()[1]
    chart = (ROOT / "deploy/chart/Chart.yaml").read_text()
    assert re.findall(r"^(?:version|appVersion): (.*)", chart, re.M) == [version, version]


def test_the_documented_packages_are_those_that_a_build_checks_for():
    page = (ROOT / "docs/install.md").read_text().replace("\\\n", "")
    assert set(re.search(r"apt-get install (.*)", page)[1].split()) == checked_before_a_build()


def test_no_package_is_left_for_cmake_to_name_by_itself():
    lists = "".join(path.read_text() for path in SOURCE.glob("*/CMakeLists.txt"))
    named = set(re.findall(r'(?:tranche_link_static\(\w+|apt-get install) ([^\s"]+)', lists))
    assert {"g++", "libevent-dev"} < named <= checked_before_a_build()
