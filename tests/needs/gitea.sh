# shellcheck shell=bash
# The forge tests look for Gitea on the PATH, then here.
gitea=$PWD/target/tools/gitea gitea_version=1.25.5
if ! command -v gitea >/dev/null && [[ ! -x $gitea/bin/gitea ]]; then
    echo "Installing Gitea $gitea_version" >&2
    rm -rf "$gitea"
    if command -v micromamba >/dev/null; then
        micromamba create -q -y --no-deps -p "$gitea" -c conda-forge "gitea=$gitea_version" >&2
    else
        file=gitea-$gitea_version-linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
        mkdir -p "$gitea/bin"
        (cd "$gitea" && curl -fsSL --remote-name-all "https://dl.gitea.com/gitea/$gitea_version/$file"{,.sha256} &&
            sha256sum --quiet -c "$file.sha256" && chmod +x "$file" && mv "$file" bin/gitea) ||
            fail "Gitea could not be downloaded. Put a gitea program on the PATH, then try again."
    fi
fi
