# shellcheck shell=bash
# The package managers that bot/sandbox/tests/sandbox/clients.rs tries through the proxy.
need mvn:maven
clients=$PWD/target/tools/clients
if [[ ! -e $clients/installed ]]; then
    echo "Installing Go, uv, pnpm and Yarn" >&2
    command -v micromamba >/dev/null || fail "Put micromamba on the PATH, then try again."
    rm -rf "$clients"
    micromamba create -q -y -p "$clients" -c conda-forge go-nocgo=1.26.3 uv=0.12.21 >&2
    npm install --global --silent --ignore-scripts --prefix "$clients" pnpm@10.34.10 yarn@1.22.22 >&2
    npm install --global --silent --ignore-scripts --prefix "$clients/yarn-4" @yarnpkg/cli-dist@4.19.0 >&2
    touch "$clients/installed"
fi
