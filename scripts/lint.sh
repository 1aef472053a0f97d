#!/usr/bin/env bash
# Usage: lint.sh BUILD_DIRECTORY VENV JOBS
#
# Runs every linter over the files that git tracks or would track, and then names those that failed.
set -euo pipefail

build=$1
venv=$2
jobs=$3
failed=()

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

lint_clang-format() { files '*.c' '*.h' | xargs -0 clang-format --dry-run --Werror; }
lint_shellcheck() { files '*.sh' .ci/run | xargs -0 shellcheck; }
lint_ruff() { "$venv/bin/ruff" check . && "$venv/bin/ruff" format --check .; }
lint_mypy() { files '*.py' ':!tests' | xargs -0 "$venv/bin/mypy"; }

# A debug configuration, because clang rejects GCC's flags for link-time optimisation. Only the
# generated code is built, for its header.
lint_clang-tidy() {
    cmake -S . -B "$build" -DCMAKE_BUILD_TYPE=Debug >/dev/null &&
        cmake --build "$build" --target kubelet_messages >/dev/null &&
        files '*.c' | xargs -0 -n 4 -P "$jobs" clang-tidy --quiet -p "$build" \
            --extra-arg=-fno-caret-diagnostics
}

for linter in clang-format shellcheck ruff mypy clang-tidy; do
    echo "== $linter"
    "lint_$linter" || failed+=("$linter")
done

if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}" >&2
    exit 1
fi
