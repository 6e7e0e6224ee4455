#!/usr/bin/env bash
# Usage: sudo deploy/stand-in-base.sh IMAGE
# Makes an image like node:22-bookworm-slim, for a machine that reaches package mirrors but no image registry.
# It also holds this machine's certificates, and its micromamba in /stand-in in place of the release on GitHub.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "$0")")")
# shellcheck source=deploy/needs.sh
. "$root/deploy/needs.sh"

(($# == 1 && EUID == 0)) || fail "Usage: sudo deploy/stand-in-base.sh IMAGE"
micromamba=$(command -v micromamba) || fail "Put the micromamba that deploy/Dockerfile names on the PATH."
need debootstrap:debootstrap buildah:buildah

base=$(mktemp -d)
trap 'rm -rf --one-file-system "$base"' EXIT
chmod 755 "$base"
debootstrap --variant=minbase bookworm "$base" >/dev/null
rm -f "$base"/var/cache/apt/archives/*.deb
# The real image gets security updates too, and one of those is a much newer bubblewrap.
read -r _ mirror _ <"$base/etc/apt/sources.list"
echo "deb $mirror-security bookworm-security main" >>"$base/etc/apt/sources.list"

# In a folder of its own, so that its libraries do not hide Debian's.
"$micromamba" create --quiet --yes --channel conda-forge --prefix "$base/usr/local/node" \
    --relocate-prefix /usr/local/node nodejs=22
ln -s ../node/bin/{node,npm,npx} "$base/usr/local/bin/"

install -D -m 644 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$base/stand-in/certificates.pem"
install "$micromamba" "$base/stand-in/micromamba-linux-$(uname -m | sed s/x86_64/64/)"

container=$(buildah from scratch)
buildah add --quiet "$container" "$base" /
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    --env NPM_CONFIG_PREFIX=/usr/local --env NODE_EXTRA_CA_CERTS=/stand-in/certificates.pem "$container"
buildah commit --quiet --rm --format docker "$container" "$1"
