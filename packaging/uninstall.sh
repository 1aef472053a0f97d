#!/usr/bin/env bash
# Usage: uninstall.sh PREFIX [DESTDIR]
#
# Removes what `make install` put there. It needs no build.
set -euo pipefail

prefix=$1
destdir=${2:-}
paths=(
    bin/tranche
    lib/libtranche.so
    lib/systemd/system/tranche-exporter.service
    lib/tmpfiles.d/tranche.conf
    share/bash-completion/completions/tranche
    share/doc/tranche
    share/fish/vendor_completions.d/tranche.fish
    share/man/man1/tranche.1
    share/zsh/site-functions/_tranche
)

if [[ ! -e $destdir$prefix/bin/tranche && ! -e $destdir$prefix/lib/libtranche.so ]]; then
    echo "Tranche is not in $destdir$prefix. Give the PREFIX and DESTDIR that it was installed with." >&2
    exit 1
fi
DPKG_ROOT=$destdir sh "$(dirname "$0")/debian/prerm" remove "$prefix"
rm -rf -- "${paths[@]/#/"$destdir$prefix/"}"
echo "Removed Tranche from $destdir$prefix"
