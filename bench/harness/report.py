"""Turns result rows into progress lines, a JSON file and Markdown tables."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path

from .job import Message
from .limiters import TRANCHE
from .loads import LOADS
from .memory_cases import CEILING_MIB, FLOOR_MIB, PATHS, QUOTA_GIB
from .plan import MAIN_CAP
from .sharing.cases import CASES
from .space.cases import SPACE_CASES

_STDERR_LINES = 6
_SHARE_TITLES = {
    "busy": f"Busy loads under a {MAIN_CAP}% cap",
    "caps": "Other caps",
    "light": f"Loads that need less than their {MAIN_CAP}% cap",
    "uncapped": "No cap",
    "frameworks": f"Frameworks under a quota and a {MAIN_CAP}% cap",
}
_OVERHEAD_TITLES = {
    "launch": "Launch overhead",
    "startup": "Start-up",
    "attributes": "Setting shared memory before each launch",
    "memory-costs": "Allocating and freeing under a quota",
}


def plain(text: str) -> str:
    """One line that cannot steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def _verdict(row: Message) -> str:
    if "error" in row:
        return f"FAILED: {row['error'][-300:]}"
    if "skipped" in row:
        return f"skipped: {row['skipped']}"
    if row.get("same_results") is False:
        return "MISSED: results differ from bare"
    if "met" not in row:
        return ""
    if "verdicts" in row and not row["met"]:
        return "MISSED: " + ", ".join(name for name, met in row["verdicts"].items() if not met)
    if row["met"] is None:
        return "unresolved"
    return ("met" if row["met"] else "MISSED") + (", same results" if row.get("digest") else "")


def _cap(row: Message) -> str:
    return f"{row['cap_percent']:g}%" if row.get("cap_percent") else ""


def _interval(row: Message) -> str:
    return f"{row['low_percent']:.1f} to {row['high_percent']:.1f}" if "low_percent" in row else ""


def _mib(row: Message, key: str) -> str:
    return f"{row[key]:.0f}" if key in row else ""


def _ending(row: Message) -> str:
    if not row.get("code"):
        return "none" if "code" in row else ""
    text = f"{row['ending']} ({row['code']}) from {row['call']}" if row["call"] else row["ending"]
    return f"{text}; then {row['training_error']}" if "training_error" in row else f"{text}"


def _reading(figure: Message) -> str:
    """One figure of a sharing case."""
    if figure["value"] is None:
        return "never"
    return f"{figure['value']:.{figure['digits']}f} {figure['unit']}".strip()


def progress_line(row: Message) -> str:
    subject = next(row[key] for key in ("load", "path", "case", "section") if key in row)
    name = f"{subject:17} {row.get('limiter', 'bare'):9} {_cap(row):3}"
    figures = ""
    if "percent" in row:
        figures = (
            f"{row['percent']:5.1f} right {row['right_percent']:5.1f}"
            f" worst second {row['worst_second_percent']:5.1f}"
            f" active {_figure(row, 'active_percent') or 'unknown':>5}"
        )
    elif "paired_percent" in row:
        figures = f"{row['paired_percent']:5.1f} ({_interval(row)}) in turns"
        if row["throttled_percent"] is not None:
            figures += f", throttled {row['throttled_percent']:.1f}"
    elif "figures" in row:
        figures = "".join(
            f"{figure['what']}: {_reading(figure)}{' (!)' * (figure['met'] is False)}; "
            for figure in row["figures"]
        ).rstrip()
    elif "held_mib" in row:
        figures = (
            f"peak {row['peak_mib']:4.0f} held {row['held_mib']:4.0f} MiB, {row['pieces']} pieces,"
            f" {row['seconds']:.1f} s, error: {_ending(row)},"
        )
    elif "steps_per_s" in row:
        figures = (
            f"{1000 / row['steps_per_s']:.2f} ms a step,"
            f" busy {row['busy_percent']:.1f} ({row['busy_source']})"
        )
    elif "median" in row:
        figures = (
            f"{row['what']}: {row['median']:.1f} {row['unit']}"
            f" ({row['low']:.1f} to {row['high']:.1f}), mean {row['mean']:.1f}"
        )
    return plain(" ".join(filter(None, (name, figures, _verdict(row)))))


def _table(title: str, head: Sequence[str], body: Sequence[Sequence[str]]) -> list[str]:
    if not body:
        return []
    cells = [[plain(cell).replace("|", "\\|") for cell in row] for row in (head, *body)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return [f"## {title}", "", lines[0], "|---" * len(head) + "|", *lines[1:], ""]


def _figure(row: Message, key: str) -> str:
    return f"{row[key]:.1f}" if row.get(key) is not None else ""


def _share_table(title: str, rows: Sequence[Message]) -> list[str]:
    figures = ("right_percent", "percent", "worst_second_percent", "active_percent")
    body = [
        [
            LOADS[row["load"]].title,
            _cap(row) or "none",
            *(_figure(row, key) for key in figures),
            row.get("target", ""),
            _verdict(row),
        ]
        for row in rows
    ]
    head = ("Load", "Cap", "Right", "Achieved", "Worst second", "GPU active", "Target", "Result")
    return _table(title, head, body)


def _side_by_side(rows: Sequence[Message]) -> list[str]:
    cells = {(r["load"], r["limiter"]): r for r in rows if r.get("cap_percent") == MAIN_CAP}
    limiters = list(dict.fromkeys(limiter for _, limiter in cells))
    loads = list(dict.fromkeys(load for load, limiter in cells if limiter != TRANCHE))
    body = []
    errors: list[list[float]] = []
    for load in loads:
        line = [cells.get((load, limiter), {}) for limiter in limiters]
        right = next((_figure(row, "right_percent") for row in line if "percent" in row), "")
        body.append(
            [LOADS[load].title, right, *(_figure(r, "percent") or _verdict(r) for r in line)]
        )
        if all(row.get("right_percent", 100) < 100 for row in line):
            errors.append([abs(row["percent"] - row["right_percent"]) for row in line])
    if errors:
        means = [f"{statistics.fmean(column):.1f}" for column in zip(*errors, strict=True)]
        body.append([f"Mean error on the {len(errors)} busy loads that all ran", "", *means])
    if body:
        settled = {r["limiter"]: f"{r['settle_s']:g}" for r in cells.values() if "settle_s" in r}
        body.append(["Seconds to settle", "", *(settled.get(name, "") for name in limiters)])
    return _table(f"Side by side under a {MAIN_CAP}% cap", ("Load", "Right", *limiters), body)


def _paired_table(rows: Sequence[Message]) -> list[str]:
    body = [
        [
            LOADS[row["load"]].title,
            row["limiter"],
            _figure(row, "paired_percent"),
            _interval(row),
            _figure(row, "throttled_percent"),
            row.get("target", ""),
            _verdict(row),
        ]
        for row in rows
    ]
    head = ("Load", "Limiter", "Achieved", "95% interval", "Throttled", "Target", "Result")
    return _table(f"Loads bound by the CPU, in turns with bare, under {MAIN_CAP}%", head, body)


def _memory_table(rows: Sequence[Message]) -> list[str]:
    targets = ("ceiling", "usable", "error", "recovery")
    body = [
        [
            PATHS[row["path"]].title,
            row["limiter"],
            _mib(row, "peak_mib"),
            _mib(row, "held_mib"),
            _ending(row) if "verdicts" in row else _verdict(row),
            *(
                {True: "met", False: "MISSED", None: ""}[row.get("verdicts", {}).get(target)]
                for target in targets
            ),
        ]
        for row in rows
    ]
    head = (
        "Path",
        "Limiter",
        "Peak MiB",
        "Held MiB",
        "Error",
        f"Peak at most {CEILING_MIB}",
        f"Held at least {FLOOR_MIB}",
        "Out of memory",
        "Trains after",
    )
    return _table(f"Memory under a {QUOTA_GIB} GiB quota", head, body)


def _sharing_cell(row: Message | None, what: str) -> str:
    for figure in row.get("figures", ()) if row else ():
        if figure["what"] == what:
            return f"**{_reading(figure)}**" if figure["met"] is False else _reading(figure)
    return ""


def _sharing_table(title: str, rows: Sequence[Message]) -> list[str]:
    cells = {(row["case"], row["limiter"]): row for row in rows}
    limiters = list(dict.fromkeys(limiter for _, limiter in cells))
    body = []
    for case in dict.fromkeys(case for case, _ in cells):
        line = [cells.get((case, limiter)) for limiter in limiters]
        heading = (CASES.get(case) or SPACE_CASES[case]).title
        body.append([heading, "", "", *(_verdict(row) if row else "" for row in line)])
        targets = {f["what"]: f["target"] for row in line if row for f in row.get("figures", ())}
        for what, target in targets.items():
            body.append(["", what, target, *(_sharing_cell(row, what) for row in line)])
    return _table(title, ("Case", "Figure", "Target", *limiters), body)


def _overhead_table(title: str, rows: Sequence[Message]) -> list[str]:
    body = [
        [
            row["limiter"],
            row.get("what", ""),
            f"{row['median']:.1f} {row['unit']}" if "median" in row else "",
            f"{row['low']:.1f} to {row['high']:.1f}" if "median" in row else "",
            _figure(row, "mean"),
            str(row.get("count", "")),
            row.get("target", ""),
            _verdict(row),
        ]
        for row in rows
    ]
    head = ("Run", "Figure", "Median", "95% interval", "Mean", "Samples", "Target", "Result")
    return _table(title, head, body)


def _bare_table(title: str, rows: Sequence[Message]) -> list[str]:
    body = [
        [
            LOADS[row["load"]].title + (f" ({row['version']})" if row.get("version") else ""),
            _figure(row, "steps_per_s"),
            _figure(row, "busy_percent"),
            row.get("busy_source") or _verdict(row),
        ]
        for row in rows
    ]
    return _table(title, ("Load", "Steps a second", "GPU busy, %", "Source"), body)


def markdown(hardware: Message, rows: Sequence[Message]) -> str:
    def section(name: str) -> list[Message]:
        return [row for row in rows if row["section"] == name]

    lines = [
        "# Benchmark" + (": SIMULATED, not a measurement" if hardware["simulated"] else ""),
        "",
        f"{plain(hardware['name'])}, {hardware['sm_count']} SMs,"
        f" driver {hardware['driver_version'] or 'unknown'}, CUDA {hardware['cuda_version']}.",
        "Shares are finished work, in percent of the same load's bare run.",
        "",
    ]
    for name, title in _SHARE_TITLES.items():
        lines += _share_table(title, [row for row in section(name) if row["limiter"] == TRANCHE])
    lines += _side_by_side([row for row in rows if row["section"] in _SHARE_TITLES])
    lines += _paired_table(section("paired"))
    lines += _memory_table(section("memory"))
    for name, title in _OVERHEAD_TITLES.items():
        lines += _overhead_table(title, section(name))
    lines += _sharing_table("Several tenants on one GPU", section("sharing"))
    lines += _sharing_table("What the exporter and the log say", section("watching"))
    lines += _sharing_table("The cost of recording", section("recording"))
    lines += _sharing_table("Sharing in space", section("space"))
    lines += _bare_table("Bare runs", section("bare"))
    return "\n".join(lines + _bare_table("Bare runs for several tenants", section("sharing-bare")))


class Report:
    """Rewrites both files after every row, so that an interrupted run keeps what it measured."""

    def __init__(self, directory: Path, hardware: Message, arguments: Sequence[str]) -> None:
        self.rows: list[Message] = []
        self._directory = directory
        self._hardware = hardware
        self._arguments = arguments

    def add(self, row: Message) -> None:
        self.rows.append(row)
        print(
            ("[simulated] " if self._hardware["simulated"] else "") + progress_line(row), flush=True
        )
        if row["section"] == "space" and ("error" in row or row.get("met") is False):
            for name, words in row["stderr"]:
                for line in words.splitlines()[-_STDERR_LINES:]:
                    print(plain(f"    {name}: {line}"), flush=True)
        document = {"hardware": self._hardware, "arguments": self._arguments, "rows": self.rows}
        self._replace("results.json", json.dumps(document) + "\n")
        self._replace("results.md", markdown(self._hardware, self.rows))

    def _replace(self, name: str, text: str) -> None:
        partial = self._directory / f"{name}.partial"
        partial.write_text(text, encoding="utf-8")
        partial.replace(self._directory / name)
