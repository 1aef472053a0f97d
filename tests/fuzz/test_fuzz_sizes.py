"""Each size in docs/inputs.md: input at it is taken, and input past it, or with no end, is refused.

Memory and CPU time are capped, so a reader that hoards or spins fails however busy the machine is.
"""

import contextlib
import os
import resource
import subprocess

import pytest
from exporter_support import Exporter, counter_file, refusal
from plot_support import MIB, data_in, page_of

pytestmark = pytest.mark.no_sanitizer("its shadow memory does not fit under a cap on addresses")

HEADER = "time,kind,gpu_index,name,pid,spare\n"
ROW = "1714564800,gpu,0,,,\n"
JSON_ROW = '{"time":1714564800,"kind":"gpu","gpu_index":0}\n'
SCRAPE = '2024-05-01_12:00:00:\nDCGM_FI_DEV_GPU_UTIL{gpu="0"} 5\n'
FIELD = "DCGM_FI_DEV_GPU_TEMP, gauge\n"


def capped(mebibytes=64, cpu_seconds=20):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)

    return {"preexec_fn": limit, "timeout": 200}


@contextlib.contextmanager
def piped(script, *arguments):
    """A stream that a shell writes, until its reader goes."""
    command = ["sh", "-c", script, "sh", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        yield writer.stdout


def endless(start, line):
    return piped('printf %s "$1"; exec yes "$2"', start, line)


def write(machine, text, nuls=0):
    path = machine.scratch / "input"
    path.write_text(text)
    os.truncate(path, path.stat().st_size + nuls)
    return path


def plot(machine, path, caps=None, **options):
    words = ("plot", path, "-o", page_of(machine))
    return machine.run(machine.tranche, *words, **(caps or capped()), **options)


def gpus_plotted(machine, result):
    assert (result.returncode, result.stderr) == (0, "")
    return data_in(page_of(machine).read_text())["gpus"]


def assert_refused(result, *parts):
    assert result.returncode == 125, result.stderr
    (line,) = result.stderr.splitlines()
    assert all(str(part) in line for part in parts), line


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("plot", "/dev/zero", "-o", "-"), "/dev/zero:1: this is not text"),
        (("exporter", "-a", "127.0.0.1:0", "-f", "/dev/zero"), "/dev/zero is larger than 4 MiB"),
        (("limits", "/dev/zero"), "/dev/zero is not a regular file"),
    ],
)
def test_endless_zeros(machine, words, cause):
    assert_refused(machine.run(machine.tranche, *words, **capped()), cause)


def test_one_endless_line(machine):
    for command in (
        ("plot", "-", "-o", "-"),
        ("exporter", "-a", "127.0.0.1:0", "-f", "/dev/stdin"),
    ):
        with piped("tr '\\0' a </dev/zero") as stream:
            result = machine.run(machine.tranche, *command, stdin=stream, **capped())
        assert_refused(result, "/dev/stdin:1: the line is longer than 1 MiB")


def test_the_longest_line(machine):
    longest = ROW.strip().ljust(MIB, "x")
    assert gpus_plotted(machine, plot(machine, write(machine, f"{HEADER}{longest}\n")))
    assert_refused(plot(machine, write(machine, f"{HEADER}{longest}x\n")), ":2: ", "1 MiB")


def test_the_largest_header(machine):
    def log(columns, length):
        header = (HEADER.strip() + (columns - 6) * ",x").ljust(length, "x")
        return write(machine, f"{header}\n{ROW.strip()}{(columns - 6) * ','}\n")

    assert gpus_plotted(machine, plot(machine, log(256, 8191)))
    for larger in ((257, 8191), (256, 8192)):
        assert_refused(plot(machine, log(*larger)), ":1: ", "more than 256 columns or 8 KiB")


def test_lines_of_byte_order_marks_take_no_longer_than_others(machine):
    marks = "\ufeff" * (MIB // 3) + "\n"
    log = write(machine, HEADER + 8 * marks + ROW)
    assert gpus_plotted(machine, plot(machine, log, capped(cpu_seconds=5)))


@pytest.mark.parametrize(
    ("start", "line"),
    [("", "y"), (HEADER + ROW, "#"), (JSON_ROW, ""), (SCRAPE, "other 1"), ("", "x" * 100_000)],
    ids=["title", "csv", "json", "scrapes", "wide"],
)
def test_an_endless_stream_that_is_no_log(machine, start, line):
    with endless(start, line) as stream:
        assert_refused(plot(machine, "-", stdin=stream), "/dev/stdin:", "no row or scrape")


@pytest.mark.parametrize(("start", "row"), [(HEADER, ROW), ("", JSON_ROW), ("", SCRAPE)])
def test_the_longest_stretch_with_no_row_may_come_again(machine, start, row):
    gap = "\n" * 4_000_000
    assert gpus_plotted(machine, plot(machine, write(machine, start + row + gap + row + gap + row)))
    assert_refused(plot(machine, write(machine, start + row + gap + "\n" + row)), "4000000 lines")


def test_the_most_zeros_after_a_crash(machine):
    assert gpus_plotted(machine, plot(machine, write(machine, HEADER + ROW, nuls=64 * MIB)))
    assert_refused(plot(machine, write(machine, HEADER + ROW, nuls=64 * MIB + 1)), ":3: ", "NUL")


def test_the_most_zeros_that_record_drops(machine):
    def append(log):
        words = ("record", "--append", "--format=csv", "-o", log, "--", "true")
        return machine.run(machine.tranche, *words, **capped(512))

    log = write(machine, "", nuls=64 * MIB)
    assert append(log).returncode == 0
    assert log.stat().st_size < MIB
    rows = log.read_text()
    assert_refused(append(write(machine, rows, nuls=1 << 36)), log, "over 64 MiB of NUL bytes")
    assert log.stat().st_size == len(rows) + (1 << 36)
    log.unlink()


def test_the_most_gpus(machine):
    rows = "".join(f"1714564800,gpu,{index},,,\n" for index in range(16_384))
    result = plot(machine, write(machine, HEADER + rows), capped(256))
    assert len(gpus_plotted(machine, result)) == 16_384
    with piped(f"printf %s '{SCRAPE}'; seq -f 'DCGM_FI_DEV_GPU_UTIL{{gpu=\"%.0f\"}} 5' inf") as s:
        assert_refused(plot(machine, "-", stdin=s), ":16386: the log names over 16384 GPUs")


def test_the_most_processes(machine):
    script = "printf %s \"$1\"; seq -f '1714564800,process,0,,%.0f,' $2"
    with piped(script, HEADER, "1000000") as stream:
        (gpu,) = gpus_plotted(machine, plot(machine, "-", capped(1280), stdin=stream))
    assert gpu["processes"]["count"] == 1_000_000
    with piped(script, HEADER, "inf") as stream:
        result = plot(machine, "-", capped(256), stdin=stream)
    assert_refused(result, ":1000002: the log names over 1000000 tenants and processes")


def test_the_most_text_in_names(machine):
    script = 'printf %s "$1"; seq -f "1714564800,tenant,,%08.0f$2,," $3'
    rest = "x" * (65_536 - 8)
    with piped(script, HEADER, rest, "2048") as stream:
        (gpu,) = gpus_plotted(machine, plot(machine, "-", capped(256), stdin=stream))
    assert gpu["tenants"]["count"] == 2048
    with piped(script, HEADER, rest, "inf") as stream:
        result = plot(machine, "-", capped(256), stdin=stream)
    assert_refused(result, ":2050: the log has over 128 MiB of different names")


def test_the_largest_counter_file(machine):
    largest = (4096 * FIELD).ljust(4 * MIB, "\n")
    exporter = Exporter(machine, "-f", counter_file(machine, largest))
    assert exporter.ready_page().series("DCGM_FI_DEV_GPU_TEMP")
    for text, cause in ((largest + "\n", "larger than 4 MiB"), (4097 * FIELD, "at most 4096 rows")):
        path = counter_file(machine, text)
        assert_refused(refusal(machine, "-f", path, **capped()), path, cause)


@pytest.mark.parametrize(("line", "cause"), [("#", "4 MiB"), ("y", "4096 rows")])
def test_an_endless_counter_file(machine, line, cause):
    with endless("", line) as stream:
        assert_refused(refusal(machine, "-f", "/dev/stdin", stdin=stream, **capped()), cause)


@pytest.mark.parametrize(
    ("count", "length", "cause"),
    [(128, 65_536, None), (129, 65_536, "at most 128 jobs"), (128, 65_537, "at most 64 KiB")],
)
def test_the_largest_file_of_jobs(machine, count, length, cause):
    jobs = machine.scratch / "jobs"
    jobs.mkdir()
    (jobs / "0").write_text("\n".join(map(str, range(count))).ljust(length, "\n"))
    exporter = Exporter(machine, "--hpc-job-mapping-dir", jobs)
    page = exporter.ready_page()
    if cause:
        exporter.await_line(f"{jobs}/0.*{cause}")
    else:
        assert len(page.by("hpc_job", "DCGM_FI_DEV_GPU_TEMP")) == count


def test_the_largest_cdi_spec(machine):
    def listing(length):
        spec = machine.scratch / "spec.json"
        spec.write_text('{"kind": "tranche.dev/share", "devices": []}'.ljust(length))
        return machine.run(machine.tranche, "cdi", "--list", "-o", spec, **capped())

    result = listing(MIB)
    assert result.returncode == 0, result.stderr
    assert_refused(listing(MIB + 1), "spec.json is larger than 1 MiB")


def test_the_largest_limits_file(machine):
    def check(path):
        return machine.run(machine.tranche, "limits", path, **capped())

    last = "\nmax-memory = 3G\n"
    result = check(write(machine, "#" * (MIB - len(last)) + last))
    assert result.returncode == 0 and "3G" in result.stdout
    assert_refused(check(write(machine, "#" * (MIB + 1))), "larger than 1 MiB")
    assert_refused(check(write(machine, "", nuls=1 << 36)), "larger than 1 MiB")
    (machine.scratch / "input").unlink()


def test_the_longest_values(machine):
    def run(*flags, **variables):
        words = ("run", *flags, "--", "printenv", "TRANCHE_COMPUTE")
        return machine.run(machine.tranche, *words, env=variables, **capped(512))

    most = 128 * 1024 - len("TRANCHE_COMPUTE=") - 1  # Linux passes no more to a program
    assert run(TRANCHE_COMPUTE="33%".rjust(most, "0")).stdout == "33%\n"
    assert_refused(run("--memory", "9" * most), "--memory", "too large")
    assert run("--compute=33", "--name", "n" * 63).returncode == 0
    assert_refused(run("--compute=33", "--name", "n" * 64), "shorten it to 63")


def test_the_longest_job_share(machine):
    def run(length):
        share = "name=job job=1 guarantee=".ljust(length - 2, "0") + "5%"
        return machine.run(machine.tranche, "limits", env={"TRANCHE_JOB_SHARE": share}, **capped())

    assert "5%" in run(511).stdout
    assert_refused(run(512), "TRANCHE_JOB_SHARE", "too long")
