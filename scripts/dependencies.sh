#!/usr/bin/env bash
# Usage: dependencies.sh check|install GROUP...
#
# Finds what the groups (build, python, venv, test, login, cluster, package, lint, fuzz) need and
# this machine lacks. `check` says how to install it, and `install` does so with apt. It looks for
# the tools themselves, not for packages, so any system that already has them passes.
set -euo pipefail

python=${PYTHON:-python3}
missing=()

has() { PATH=$PATH:/usr/sbin:/sbin command -v "$1"; }
has_header() { "${CC:-cc}" -E -x c -include "$1" /dev/null; }
has_archive() { [[ $("${CC:-cc}" -print-file-name="$1") == /* ]]; }
has_libfuzzer() { clang -fsanitize=fuzzer,address -x c -o /dev/null - <<<'int LLVMFuzzerTestOneInput;'; }

# need PACKAGE PROBE...
need() {
    local package=$1
    shift
    "$@" >/dev/null 2>&1 || missing+=("$package")
}

find_missing() {
    case $1 in
    build)
        need gcc has "${CC:-cc}"
        need libc6-dev has_header stdio.h
        need g++ has_archive libsupc++.a
        need make has make
        need cmake has cmake
        need libjansson-dev has_header jansson.h
        need libevent-dev has_header event2/http.h
        need libncurses-dev has_header curses.h
        need libnghttp2-dev has_header nghttp2/nghttp2.h
        need libprotobuf-c-dev has_header protobuf-c/protobuf-c.h
        need protobuf-c-compiler has protoc-c
        ;;
    python)
        need python3 "$python" -c 'import ctypes, json, statistics'
        ;;
    venv)
        need python3-venv "$python" -c 'import ensurepip, venv'
        ;;
    test)
        find_missing venv
        need libcmocka-dev has_header cmocka.h
        need musl-tools has musl-gcc
        need prometheus has prometheus
        need tmux has tmux
        need chromium has chromium
        ;;
    login)
        need openssh-client has ssh
        need openssh-server has sshd
        ;;
    cluster)
        need util-linux has nsenter
        need iproute2 has ip
        need busybox-static has busybox
        need containerd has containerd
        need runc has runc
        need openssl has openssl
        need crun has crun
        need podman has podman
        need containernetworking-plugins test -x /usr/lib/cni/bridge
        need munge has munged
        need slurmctld has slurmctld
        need slurmd has slurmd
        need slurm-client has srun
        ;;
    package)
        need util-linux has nsenter
        need iproute2 has ip
        need git has git
        need lintian has lintian
        need systemd has systemd-analyze
        need man-db has man
        need bash-completion test -r /usr/share/bash-completion/bash_completion
        need zsh has zsh
        need fish has fish
        need python3-pip /usr/bin/python3 -c 'import pip'
        need pipx /usr/bin/python3 -c 'import pipx'
        ;;
    lint)
        need git has git
        need clang-format has clang-format
        need clang-tidy has clang-tidy
        need shellcheck has shellcheck
        ;;
    fuzz)
        need clang has clang
        need libclang-rt-dev has_libfuzzer
        need llvm has llvm-symbolizer
        ;;
    *)
        echo "dependencies.sh: no group is named '$1'" >&2
        exit 2
        ;;
    esac
}

explain_and_stop() {
    echo "Missing: ${missing[*]}" >&2
    echo "On Debian or Ubuntu: sudo apt-get install ${missing[*]}" >&2
    exit 1
}

# The services that the missing packages would start. The tests start their own, out of reach.
new_services() {
    local package
    for package in "${missing[@]}"; do
        case $package in
        prometheus | containerd | munge | slurmctld | slurmd) echo "$package.service" ;;
        openssh-server) printf '%s\n' ssh.{socket,service} ;;
        podman) printf '%s\n' podman{,-restart,-auto-update}.service podman{.socket,-auto-update.timer} ;;
        esac
    done
}

# These two use install_missing's `as_root`. A masked service does not start even for a moment.
hold_back() {
    [[ -d /run/systemd/system ]] || return 0
    "${as_root[@]}" systemctl --quiet mask --runtime "$1"
}

turn_off() {
    if [[ -d /run/systemd/system ]]; then
        "${as_root[@]}" systemctl --quiet unmask --runtime "$1"
        "${as_root[@]}" systemctl --quiet disable --now "$1"
    elif [[ -x /etc/init.d/${1%.service} ]]; then
        "${as_root[@]}" invoke-rc.d --quiet "${1%.service}" stop
        "${as_root[@]}" update-rc.d "${1%.service}" disable
    elif has systemctl >/dev/null; then
        "${as_root[@]}" systemctl --quiet disable "$1"
    fi
}

install_missing() {
    has apt-get >/dev/null || explain_and_stop
    local as_root=(env)
    if ((EUID != 0)); then
        has sudo >/dev/null || explain_and_stop
        as_root=(sudo env)
    fi
    local apt=("${as_root[@]}" DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
    echo "Installing ${missing[*]}"
    # One broken third-party source fails the update, though the install may still work.
    "${apt[@]}" update || true
    local service installed=true
    for service in $(new_services); do hold_back "$service"; done
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" || installed=false
    for service in $(new_services); do
        turn_off "$service" || echo "Could not turn off $service; see that it does not run." >&2
    done
    $installed || explain_and_stop
}

action=${1:-}
if [[ $action != check && $action != install ]]; then
    echo "usage: dependencies.sh check|install GROUP..." >&2
    exit 2
fi
for group in "${@:2}"; do
    find_missing "$group"
done

if ((${#missing[@]} == 0)); then
    exit 0
elif [[ $action == check ]]; then
    explain_and_stop
else
    install_missing
fi
