#!/usr/bin/env bash
# Cargo runs this in place of rustc for the workspace's own crates. It compiles a crate and then lints it against
# the same builds of its dependencies, which `cargo clippy` would compile a second time.
set -euo pipefail
"$@"
# Cargo also asks rustc about itself.
[[ " $* " == *" --out-dir "* ]] || exit 0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
lint=()
while (($#)); do
    case $1 in
    --out-dir)
        lint+=(--out-dir "$scratch")
        shift
        ;;
    --emit=*) lint+=(--emit=metadata) ;;
    # Without `artifacts`, or cargo would hear of the crate twice.
    --json=*) lint+=(--json=diagnostic-rendered-ansi) ;;
    *) lint+=("$1") ;;
    esac
    shift
done
clippy-driver "${lint[@]}" -D warnings
