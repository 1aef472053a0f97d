#!/usr/bin/env bash
# Usage: fuzz.sh BUILD_DIRECTORY JOBS SECONDS [TARGET...]
#
# Builds the fuzzers of tests/fuzz/targets, and runs each for that long. What they learn is kept in
# the build directory for the next run. With 0 seconds, each makes a fixed number of runs from a
# fixed seed, and starts from tests/fuzz/seeds alone.
set -euo pipefail

build=$(realpath -m "$1")
jobs=$2
seconds=$3
targets=("${@:4}")
cd "$(dirname "$0")/.."
((${#targets[@]})) || mapfile -t targets < <(basename -s .c tests/fuzz/targets/*.c)

[[ -f $build/CMakeCache.txt ]] ||
    cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Fuzz \
        -DCMAKE_C_FLAGS="-O1 -gline-tables-only" \
        -DTRANCHE_SANITIZE=address,undefined,float-cast-overflow,fuzzer-no-link >/dev/null
if ((${#targets[@]} == 1)); then goal=fuzz_${targets[0]}; else goal=fuzzers; fi
cmake --build "$build" --parallel "$jobs" --target "$goal" >"$build/build.log" ||
    { cat "$build/build.log" && exit 1; }

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$build/findings"

brief_runs() {
    case $1 in
    ledger | counters | log) echo 3000 ;;
    *) echo 20000 ;;
    esac
}

fuzz() {
    local name=$1 log=$build/$1.log corpus=$build/corpus/$1 length=(-max_total_time="$seconds")
    if ((seconds == 0)); then
        corpus=$scratch/$name
        length=(-seed=1 -runs="$(brief_runs "$name")" -reload=0)
    fi
    mkdir -p "$corpus"
    # As in .ci/run, for the sanitizer's shadow memory. It also makes a seeded run repeat itself.
    local fixed_addresses=(setarch --addr-no-randomize)
    "${fixed_addresses[@]}" true 2>/dev/null || fixed_addresses=()
    # The leak checker needs ptrace, which a container may lack, so only a timed run has it.
    if TMPDIR=$scratch ASAN_OPTIONS=detect_leaks=$((seconds > 0)):quarantine_size_mb=32 \
        UBSAN_OPTIONS=print_stacktrace=1 "${fixed_addresses[@]}" "$build/tests/fuzz/fuzz_$name" \
        "${length[@]}" -max_len=4096 -timeout=60 -malloc_limit_mb=64 -close_fd_mask=2 \
        -dict="tests/fuzz/words/$name.dict" -artifact_prefix="$build/findings/$name-" \
        "$corpus" "tests/fuzz/seeds/$name" >"$log" 2>&1; then
        echo "$name: $(awk '$2 == "DONE" { print substr($1, 2) " runs, " $4 " edges" }' "$log")"
    else
        echo "$name FAILED; see $log"
        grep -avE '^(#[0-9]|INFO|\s*NEW_FUNC)' "$log" | tail -n 60
        return 1
    fi
}

export build seconds scratch
export -f fuzz brief_runs
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$jobs" bash -c 'fuzz "$0"'
