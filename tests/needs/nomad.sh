# shellcheck shell=bash
# The cluster tests look for Nomad here, then on the PATH.
nomad=$PWD/target/tools/nomad nomad_version=1.11.3
if [[ ! -x $nomad/bin/nomad ]] && ! command -v nomad >/dev/null; then
    echo "Installing Nomad $nomad_version" >&2
    rm -rf "$nomad"
    command -v micromamba >/dev/null ||
        fail "The cluster tests need Nomad. Put nomad $nomad_version or micromamba on the PATH, then try again."
    micromamba create -q -y --no-deps -p "$nomad" -c conda-forge "nomad=$nomad_version" >&2
fi
