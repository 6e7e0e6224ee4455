name: Weekly

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  agents:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Allow user namespaces, for bubblewrap
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install micromamba, which brings Node.js 22 and the test runner
        uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Use the oldest Rust that is supported
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component rustfmt
          rustup default "$version"
      - name: Give a whole job to each agent, with OpenCode and Gemini CLI, which CI leaves out
        run: tests/run acp::real --run-ignored all
        env:
          ALL_AGENTS: "1"
      - name: Prove the kinds of project that are too slow for CI
        if: ${{ !cancelled() }}
        run: tests/run ecosystems --run-ignored only
