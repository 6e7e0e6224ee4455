# shellcheck shell=bash
# Real test runners and Vite, installed once, so that no test of their results waits for a setup.
need chromium:chromium chromedriver:chromium-driver
need_venv
runners=$PWD/target/tools/runners runner_versions=(vitest@4 vite@7 jest@30 mocha@11)
if [[ $(cat "$runners/installed" 2>/dev/null) != "${runner_versions[*]}" ]]; then
    echo "Installing pytest, Vitest, Vite, Jest and Mocha" >&2
    /usr/bin/python3 -m venv --clear "$runners"
    { "$runners/bin/pip" install -q pytest==8.3.3 &&
        npm install --prefix "$runners" --no-audit --no-fund --ignore-scripts "${runner_versions[@]}"; } >&2 ||
        fail "The test runners could not be installed. Check that pip and npm work, then try again."
    echo "${runner_versions[*]}" >"$runners/installed"
fi
