# shellcheck shell=bash
# Installs the peers from their registries into target/tools. Sourced by bench/run.

pi_version=1.10.0 bun_version=1.5.0
takopi_version=0.23.4 takopi_discord_version=0.6.0 python_version=3.14

install_peers() {
    local pi=$PWD/target/tools/pi-$pi_version-$bun_version
    local takopi=$PWD/target/tools/takopi-$takopi_version-$takopi_discord_version
    export BENCH_PI=$pi/node_modules/@earendil-works/pi-coding-agent BENCH_PYTHON=$takopi/bin/python
    export BENCH_PEERS="Pi $pi_version under Bun $bun_version; takopi $takopi_version with takopi-discord \
$takopi_discord_version on Python $python_version"
    BENCH_BUN=$pi/node_modules/@oven/bun-linux-$(uname -m | sed s/x86_64/x64/)/bin/bun
    export BENCH_BUN

    if [[ ! -e $pi/installed ]]; then
        need node:nodejs npm:npm
        mkdir -p "$pi"
        npm install --prefix "$pi" --ignore-scripts --no-audit --no-fund --loglevel error \
            "bun@$bun_version" "@earendil-works/pi-coding-agent@$pi_version"
        touch "$pi/installed"
    fi
    if [[ ! -e $takopi/installed ]]; then
        rm -rf "$takopi"
        if command -v micromamba >/dev/null; then
            micromamba create -q -y -p "$takopi" -c conda-forge "python=$python_version" pip
        elif command -v uv >/dev/null; then
            uv venv -q --seed --python "$python_version" "$takopi"
        else
            fail "takopi needs Python $python_version. Install micromamba or uv, then try again."
        fi
        "$BENCH_PYTHON" -m pip install -q "takopi==$takopi_version" "takopi-discord==$takopi_discord_version"
        touch "$takopi/installed"
    fi
} >&2
