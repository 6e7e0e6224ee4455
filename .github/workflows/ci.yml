name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    # Its image has Rust, Node.js, PostgreSQL and a Chromium that is not a snap.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Allow user namespaces, for bubblewrap and Chromium
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install micromamba, which brings Nomad, Gitea, llama.cpp, nextest and actionlint
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Use the oldest Rust that is supported, whose lints the code passes
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - run: .ci/run
