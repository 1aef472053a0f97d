"""Reads the project's tables through the compiler."""

import importlib.metadata
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "src"

# With this macro the headers declare every exported variant under its own name.
CORE_CUDA = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n"
INTEROP = ("GL", "EGL", "VDPAU")
CUDA = (
    CORE_CUDA
    + "#include <vdpau/vdpau.h>\n"
    + "".join(f"#include <cuda{name}.h>\n" for name in INTEROP)
)
CUDA_TYPEDEFS = CUDA + "".join(f"#include <cuda{name}Typedefs.h>\n" for name in ("", *INTEROP))

# What the interop headers need of other projects' headers.
FOREIGN_HEADERS = {
    "GL/gl.h": "typedef unsigned GLuint, GLenum;",
    "EGL/egl.h": "typedef int EGLint;",
    "EGL/eglext.h": "typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;",
    "vdpau/vdpau.h": "typedef unsigned VdpDevice, VdpVideoSurface, VdpOutputSurface;\n"
    "typedef void VdpGetProcAddress;",
}


def header_folder(package, header):
    try:
        files = importlib.metadata.files(package)
    except importlib.metadata.PackageNotFoundError:
        pytest.skip(f"{package} is not installed; `make test` installs it")
    return next(file.locate().parent for file in files if file.name == header)


def cuda_headers(folder):
    """Fills a folder with all that CUDA and CUDA_TYPEDEFS include."""
    for header in header_folder("nvidia-cuda-runtime", "cuda.h").glob("cuda*.h"):
        (folder / header.name).symlink_to(header)
    for name, text in FOREIGN_HEADERS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return folder


def output_of(*command, text=None):
    words = [str(word) for word in command]
    done = subprocess.run(words, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def table_rows(header, table, parameters, fields):
    """Expands an X-macro table, and returns the chosen fields of each row as text."""
    text = f'#include "{header}"\n#define ROW({parameters}) @ {" ` ".join(fields)}\n{table}(ROW)\n'
    expanded = output_of("cc", "-E", "-P", f"-I{SOURCE}", "-x", "c", "-", text=text)
    return [[field.strip() for field in row.split("`")] for row in expanded.split("@")[1:]]


class Hook(NamedTuple):
    symbol: str
    base: str
    since: int
    per_thread: bool
    params: str


def nvml_hooks():
    """(symbol, params) for each row."""
    fields = ["symbol", "params"]
    return table_rows("driver/nvml_hooks.h", "NVML_HOOKS", "kind, symbol, params, ...", fields)


def hooks():
    rows = table_rows(
        "driver/hooks.h",
        "HOOKS",
        "kind, symbol, base, since, stream0, params, ...",
        ["symbol", "base", "since", "stream0", "params"],
    )
    return [
        Hook(symbol, base, int(since), stream0 == "PER_THREAD", params)
        for symbol, base, since, stream0, params in rows
    ]
