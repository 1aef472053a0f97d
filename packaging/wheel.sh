#!/usr/bin/env bash
# Usage: wheel.sh VENV BUILD_DIRECTORY OUTPUT_DIRECTORY [CMAKE_FLAG...]
#
# Builds the wheel as pip does, and then tags it with the oldest glibc that its files can run on.
set -euo pipefail

venv=$(realpath "$1")
build=$2
output=$3
settings=("build-dir=$build/cmake")
for flag in "${@:4}"; do
    settings+=("cmake.args=$flag")
done

rm -rf "$build/untagged"
"$venv/bin/pip" wheel --disable-pip-version-check --no-deps --wheel-dir "$build/untagged" \
    "${settings[@]/#/--config-settings=}" .
rm -f "$output"/tranche-*.whl
PATH=$venv/bin:$PATH auditwheel repair --wheel-dir "$output" "$build"/untagged/*.whl
