"""Each folder of src/ includes only the layers below it."""

import re

import pytest
from source_tools import SOURCE

# Besides itself and base.
MAY_USE = {
    "base": set(),
    "config": set(),
    "policy": set(),
    "driver": set(),
    "ledger": {"policy"},
    "tenant": {"config", "policy", "driver", "ledger"},
    "preload": {"tenant", "driver"},
    "report": {"ledger", "driver"},
    "cluster": {"config", "ledger", "driver", "report"},
    "cli": {"config", "policy", "driver", "ledger", "report", "cluster"},
}

# Policy is arithmetic: it gets no header that offers I/O, a clock or a thread.
POLICY_MAY_INCLUDE = re.compile(
    r"policy/.*|base/(units|limits|split|hash)\.h"
    r"|(limits|stdatomic|stdbool|stddef|stdint|string)\.h"
)


def allowed(layer, header, quoted):
    if layer not in MAY_USE or ".." in header:
        return False
    if layer == "policy":
        return POLICY_MAY_INCLUDE.fullmatch(header) is not None
    used = header.split("/")[0]
    if not quoted and used not in MAY_USE:
        return True
    return used in MAY_USE[layer] | {layer, "base"}


def violations(source):
    found = []
    for path in sorted(source.rglob("*.[chS]")):
        name = path.relative_to(source)
        for opening, header in re.findall(
            r'^\s*#\s*include\s*(["<])(.*?)[">]', path.read_text(), re.M
        ):
            if not allowed(name.parts[0], header, opening == '"'):
                found.append(f"{name} includes {header}")
    return found


def test_the_layers_point_one_way():
    assert violations(SOURCE) == []


@pytest.mark.parametrize(
    ("layer", "include"),
    [
        ("base", '"config/config.h"'),
        ("cli", '"tenant/session.h"'),
        ("preload", "<ledger/ledger.h>"),
        ("ledger", '"ledger/../tenant/session.h"'),
        ("policy", '"base/clock.h"'),
        ("policy", "<stdio.h>"),
        ("unlisted", '"base/log.h"'),
    ],
)
def test_a_wrong_direction_is_found(tmp_path, layer, include):
    (tmp_path / layer).mkdir()
    (tmp_path / layer / "file.c").write_text(f"#include {include}\n")
    assert violations(tmp_path) == [f"{layer}/file.c includes {include[1:-1]}"]
