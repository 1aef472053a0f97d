"""Whatever the README and the manual name is there."""

import re
from pathlib import Path

import help_text
import pytest
from docs_support import PAGES, ROOT, SPAN, mentions, prose

FOLDERS = ("bench", "cmake", "deploy", "monitoring", "packaging", "scripts", "sim", "src", "tests")
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")

# The manual shows these as mistakes.
MISSPELT = {"TRANCHE_MEMROY", "TRANCHE_MEM", "TRANCHE_MEMORY_LIMIT", "TRANCHE_COMPUTE_GUARANTEE"}
# A placeholder, and flags of Podman, Helm, Slurm and nvidia-smi.
NOT_OURS = {"--flag", "--build-arg", "--security-opt", "--set", "--set-file", "--export"}
NOT_OURS |= {"--query-compute-apps"}

pytestmark = pytest.mark.no_sanitizer("it reads only text")


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    for target in re.findall(r"\]\(([^)]+)\)", SPAN.sub("", prose(page))):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    found = []
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        found.append(slug)
        yield slug if found.count(slug) == 1 else f"{slug}-{found.count(slug) - 1}"


def text_of(*patterns):
    files = {path for pattern in patterns for path in ROOT.glob(pattern)} - {
        Path(__file__).resolve()
    }
    return "\n".join(path.read_text() for path in files)


@pytest.fixture(scope="module")
def flags(build):
    """By command, with the program's own under the empty name."""
    top, commands = help_text.read(build / "bin" / "tranche")
    return {command.name: {flag.name for flag in command.flags} for command in [top, *commands]}


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    readme, *manual = PAGES
    assert set(manual) - {path for path, _ in links(readme)} == set()


def test_every_command_exists_and_takes_the_flags_that_it_is_given(flags):
    start = r"(?:^|[$|:] |sudo |-- |\$\(|=\S* |bin/)"
    wrong = []
    for page, (command, rest) in mentions(rf"{start}tranche(?= ([a-z][a-z-]*)(.*))"):
        own = re.split(r" -- | # |\)| \| tranche|^ python", rest)[0]
        if command not in flags:
            wrong.append(f"{page}: tranche {command}")
        else:
            wrong += [
                f"{page}: {command} {flag}" for flag in set(FLAG.findall(own)) - flags[command]
            ]
    assert wrong == []


def test_every_command_is_in_the_synopsis(flags):
    shown = re.findall(r"^    tranche ([a-z][a-z-]*)", (ROOT / "docs/cli.md").read_text(), re.M)
    assert set(shown) == flags.keys() - {""}


def test_every_flag_that_stands_alone_exists(flags):
    tools = text_of("bench/**/*.py", "bench/**/*.c", "scripts/*.py", "tests/conftest.py")
    # The exporter knows more of dcgm-exporter's than its help lists.
    unlisted = re.findall(r'{"([a-z-]+)"', text_of("src/cli/exporter/options.c"))
    known = NOT_OURS.union(FLAG.findall(tools), *flags.values(), (f"--{name}" for name in unlisted))
    assert [found for found in mentions(r"^--[a-z][a-z-]*") if found[1] not in known] == []


def test_every_flag_of_a_benchmark_exists():
    known = {"--help", *re.findall(r'"(--[a-z-]+)"', text_of("bench/**/*.py"))}
    given = mentions(r"bench/\S+\.py( [^#']*)")
    assert {
        flag for _, rest in given for flag in re.findall(r" (--[a-z-]+)", rest)
    } - known == set()


def test_every_variable_exists():
    sources = text_of(
        "src/**/*.[ch]", "sim/**/*.[ch]", "tests/*/*.[ch]", "CMakeLists.txt", "packaging/*.txt"
    )
    for macro, prefix in re.findall(r'#define (\w+) "(TRANCHE_\w*)"', sources):
        sources += " ".join(prefix + rest for rest in re.findall(rf'\b{macro} "(\w+)', sources))
    known = set(re.findall(r"TRANCHE_\w+", sources)) | MISSPELT
    assert [found for found in mentions(r"TRANCHE_\w*[A-Z]\b") if found[1] not in known] == []


def test_every_file_and_make_target_exists():
    paths = mentions(rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)})/[\w/.*-]*[\w*]")
    paths = [(page, re.sub("FILE|NAME", "*", path)) for page, path in paths]
    assert [found for found in paths if not list(ROOT.glob(found[1]))] == []
    layers = "|".join(path.name for path in ROOT.glob("src/*"))
    sources = mentions(rf"^(?:{layers})/[\w/]*\.[ch]$")
    assert [found for found in sources if not (ROOT / "src" / found[1]).exists()] == []
    targets = " ".join(re.findall(r"^\.PHONY:(.*)", text_of("Makefile"), re.M)).split()
    assert [
        found for found in mentions(r"(?:^|sudo |: |, )make ([a-z-]+)") if found[1] not in targets
    ] == []
