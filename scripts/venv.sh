#!/usr/bin/env bash
# Usage: venv.sh DIRECTORY REQUIREMENTS
#
# Makes a virtual environment that holds the requirements. While they stay the same, a second run
# does nothing, and so needs no network.
set -euo pipefail

venv=$1
requirements=$2
python=${PYTHON:-python3}
installed=$venv/$(basename "$requirements")

cmp -s "$requirements" "$installed" && exit 0

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
    echo "The tests need Python 3.10 or newer. Name one with: make PYTHON=/path/to/python3" >&2
    exit 1
fi
[[ -x $venv/bin/pip ]] || "$python" -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check -r "$requirements"
cp "$requirements" "$installed"
