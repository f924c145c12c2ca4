#!/bin/sh
# Runs `standmap ...`, or `dask ...` for a cluster, under any uid and a read-only root.
set -eu

# numba and matplotlib use a cache only if they can write to it, so theirs are copied to where this user can.
for place in "${TMPDIR:-/tmp}" /dev/shm; do
    HOME="$(mktemp -d "$place/standmap.XXXXXX" 2>/dev/null)" && break
done || { echo "Error: mount a writable /tmp, as with --tmpfs /tmp." >&2; exit 2; }
cp -R /opt/standmap/warm/. "$HOME"
export HOME TMPDIR="$HOME" NUMBA_CACHE_DIR="$HOME/numba" MPLCONFIGDIR="$HOME/matplotlib"
# Some libraries ask for the user's name, which an arbitrary uid has not.
export USER="${USER:-standmap}"

case "${1:-}" in
    dask | standmap) exec "$@" ;;
    *) exec standmap "$@" ;;
esac
