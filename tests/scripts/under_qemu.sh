#!/usr/bin/env bash
# under_qemu.sh FOLDER SCRIPT: run a script on aarch64, with conda-forge's Python and this checkout.
# It needs qemu-user, mmdebstrap and micromamba, and keeps the system that it assembles in FOLDER.
set -euo pipefail
system=$1/system
packages=$1/packages
checkout=$(dirname "$0")/../..

if [ ! -d "$system" ]; then
  mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu \
    --include=libstdc++6 bookworm "$system"
  micromamba create -q -y -p "$1/python" --platform linux-aarch64 -c conda-forge python=3.14
fi

# SCOOP and its dependency have no wheels for pip to choose from, so pip is given all the names.
pip freeze --exclude deap_neat >"$1/requirements.txt"
pip install -q --upgrade --no-deps --no-compile --target "$packages" -r "$1/requirements.txt" \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64

PYTHONPATH=$checkout:$packages NUMBA_CACHE_DIR=$1/kernels \
  qemu-aarch64 -L "$system" "$1/python/bin/python3.14" "$2"
