#!/usr/bin/env bash
# Installs PyTorch's wheel, which holds libtorch, into the directory that .cargo/config.toml names.
# With --where, only prints that directory.
set -euo pipefail
cd "$(dirname "$0")/.."

python=${PYTHON:-python3}
directory=$(sed -n 's|^LIBTORCH.*"\(.*\)/torch".*|\1|p' .cargo/config.toml)
version=${directory##*-}
# Set TORCH_INDEX to another of PyTorch's indexes, or to nothing for pip's own.
index=${TORCH_INDEX-https://download.pytorch.org/whl/cpu}

if [ "${1-}" = --where ]; then
    echo "$PWD/$directory"
    exit 0
fi
[ ! -d "$directory" ] || exit 0
if ! "$python" -m pip --version >/dev/null 2>&1; then
    echo "libtorch is installed with pip, but $python has none; install Python 3 with pip," \
        "or set LIBTORCH to a libtorch $version" >&2
    exit 1
fi

# The directory appears only when it is complete, so a failed download is retried.
install_torch() {
    rm -rf "$directory.partial"
    "$python" -m pip install --quiet --no-compile --target "$directory.partial" "torch==$version" numpy "$@" &&
        mv "$directory.partial" "$directory"
}

# A machine with an NVIDIA driver gets the build that can use it.
if [ -z "${TORCH_INDEX+set}" ] && command -v nvidia-smi >/dev/null; then
    index=
fi
if [ -n "$index" ] && curl --silent --fail --head --max-time 5 "$index/torch/" >/dev/null 2>&1; then
    echo "Installing torch $version from $index into $directory"
    install_torch --index-url "$index" && exit 0
fi
echo "Installing torch $version with pip into $directory; on Linux it brings CUDA, about 5 GB"
install_torch
