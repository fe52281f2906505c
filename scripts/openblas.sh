#!/usr/bin/env bash
# Installs OpenBLAS with the system's package manager, unless the linker finds it already.
set -euo pipefail

is_openblas_installed() {
    echo 'int main(void) { return 0; }' | "${CC:-cc}" -x c - -lopenblas -o /dev/null 2>/dev/null
}

! is_openblas_installed || exit 0
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
if command -v apt-get >/dev/null; then
    echo "Installing the package libopenblas-dev"
    $sudo apt-get update && $sudo apt-get install -y --no-install-recommends libopenblas-dev
elif command -v dnf >/dev/null; then
    echo "Installing the package openblas-devel"
    $sudo dnf install -y openblas-devel
fi
if ! is_openblas_installed; then
    echo "The linker finds no OpenBLAS; install it, and add its directory to LIBRARY_PATH" >&2
    exit 1
fi
