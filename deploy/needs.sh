# shellcheck shell=bash
# Installs missing programs. Sourced by deploy/run, tests/run and .ci/run; it writes only to standard error.

fail() {
    echo "$1" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "Run this as root, then try again: $*"
    fi
}

# install_packages DEBIAN_NAME...
install_packages() {
    (($#)) || return 0
    echo "Installing $*"
    local names=("$@")
    if command -v apt-get >/dev/null; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
    elif command -v dnf >/dev/null; then
        as_root dnf install -y "${names[@]/#build-essential/gcc}"
    elif command -v pacman >/dev/null; then
        as_root pacman -S --needed --noconfirm "${names[@]/#build-essential/base-devel}"
    else
        fail "Install these with your package manager, then try again: $*"
    fi
} >&2

# need PROGRAM:PACKAGE...
need() {
    local pair missing=()
    for pair in "$@"; do
        command -v "${pair%%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    install_packages "${missing[@]}"
}

# need_rust ROOT
need_rust() {
    command -v cargo >/dev/null || export PATH="${CARGO_HOME:-$HOME/.cargo}/bin:$PATH"
    if ! command -v cargo >/dev/null; then
        need curl:curl
        echo "Installing Rust with rustup"
        curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
    fi
    local least found
    least=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$1/Cargo.toml")
    found=$(rustc --version | cut -d' ' -f2)
    printf '%s\n' "$least" "$found" | sort -VC ||
        fail "Threadwright needs Rust $least or later, and this is $found. Run: rustup update stable"
} >&2

# need_to_run ROOT
need_to_run() {
    [[ $(uname) == Linux ]] || fail "Threadwright's sandbox needs Linux. Use WSL 2 or a virtual machine."
    need cc:build-essential git:git git-lfs:git-lfs bwrap:bubblewrap
    need_rust "$1"
}
