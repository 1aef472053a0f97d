#!/usr/bin/env bash
# Usage: fetch_kubernetes.sh DIRECTORY
#
# Puts Kubernetes, etcd and Helm from conda-forge there, for the cluster tests. Later kubelets give
# up cgroup v1 and Debian 12's containerd.
set -euo pipefail

prefix=$(realpath -m "$1")
packages=(kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm=4)
stamp=$prefix/fetched

if [[ -f $stamp && $(<"$stamp") == "${packages[*]}" ]]; then
    exit 0
elif ! command -v micromamba >/dev/null; then
    echo "Without micromamba to fetch Kubernetes, the tests that run on it are skipped."
    exit 0
fi
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" -c conda-forge "${packages[@]}"
echo "${packages[*]}" >"$stamp"
