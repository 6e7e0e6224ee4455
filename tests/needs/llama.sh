# shellcheck shell=bash
# The agent's tests run this build of llama.cpp's server, or the program that LLAMA_SERVER names.
llama=$PWD/target/tools/llama llama_build=9222
if [[ -z ${LLAMA_SERVER:-} && ! -x $llama/bin/llama-server ]]; then
    echo "Installing llama.cpp $llama_build" >&2
    rm -rf "$llama"
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$llama" -c conda-forge "llama.cpp=$llama_build=cpu*" >&2
    else
        file=llama-b$llama_build-bin-ubuntu-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/').tar.gz
        mkdir -p "$llama/bin"
        curl -fsSL "https://github.com/ggml-org/llama.cpp/releases/download/b$llama_build/$file" |
            tar -xz --strip-components=1 -C "$llama/bin" ||
            fail "llama.cpp could not be downloaded. Set LLAMA_SERVER to a llama-server program, then try again."
    fi
fi
