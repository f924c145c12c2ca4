#!/usr/bin/env bash
# Builds the image with no Docker engine or image registry, and runs the demo in it under an arbitrary uid.
# Run it as root on Debian, with buildah and debootstrap installed.
#   MIRROR       the Debian mirror, if not the default
#   BUILD_FLAGS  more flags for `buildah build`, such as a volume with a proxy's certificate
set -euo pipefail
cd "$(dirname "$0")/.."
export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot

work="$(mktemp -d)"
container=
trap 'rm -rf "$work"; [ -z "$container" ] || buildah rm "$container" >/dev/null' EXIT

if ! buildah inspect --type image localhost/standmap-base >/dev/null 2>&1; then
    debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates bookworm "$work/root" ${MIRROR:+"$MIRROR"}
    rm -rf "$work"/root/var/cache/apt/archives/*.deb
    base="$(buildah from scratch)"
    buildah add --quiet "$base" "$work/root" /
    buildah commit --quiet --rm "$base" localhost/standmap-base
fi

# shellcheck disable=SC2086
buildah build --pull-never --build-arg BASE=localhost/standmap-base ${BUILD_FLAGS:-} --tag localhost/standmap .

container="$(buildah from --pull-never localhost/standmap)"
install -d -o 4242 "$work/data"
chmod a+x "$work"
buildah run --user 4242:4242 --volume "$work/data:/data" --env NUMBA_DEBUG_CACHE=1 "$container" -- \
    sh /opt/standmap/entrypoint.sh demo sample | tee "$work/log" | grep -v '^\[cache\]'
test "$(stat -c %u "$work/data/sample/out/carbon.tif")" = 4242
if grep 'data saved' "$work/log"; then
    echo "These kernels were compiled at run time: add their work to deploy/warm.py." >&2
    exit 1
fi
