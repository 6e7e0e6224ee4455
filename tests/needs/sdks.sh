# shellcheck shell=bash
# The vendors' own SDKs. The agent's tests check requests against their types, and call nothing with them.
sdks=$PWD/target/tools/sdks sdk_versions=(anthropic==2.25.0 openai==3.76.1 google-genai==3.12.0)
if [[ $(cat "$sdks/installed" 2>/dev/null) != "${sdk_versions[*]}" ]]; then
    echo "Installing the model vendors' SDKs" >&2
    /usr/bin/python3 -m venv --clear "$sdks"
    "$sdks/bin/pip" install -q --no-compile "${sdk_versions[@]}" >&2 ||
        fail "The model vendors' SDKs could not be installed. Check that pip works, then try again."
    echo "${sdk_versions[*]}" >"$sdks/installed"
fi
