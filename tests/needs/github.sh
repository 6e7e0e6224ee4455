# shellcheck shell=bash
# GitHub's published description of its REST API, which the stand-in is held to. It is split into one file for each
# operation, since every test's process reads those that it meets.
github_api=$PWD/target/tools/github-api-24.0.0
if [[ ! -e $github_api/index.json ]]; then
    echo "Installing GitHub's REST description" >&2
    rm -rf "$github_api"
    mkdir -p "$github_api"
    (cd "$github_api" && npm pack --silent @octokit/openapi@24.0.0 >/dev/null &&
        tar -xzOf ./*.tgz package/generated/api.github.com.deref.json | python3 "$OLDPWD/tests/forge/split_description.py" &&
        rm ./*.tgz) || fail "GitHub's REST description could not be installed. Check that npm works, then try again."
fi
