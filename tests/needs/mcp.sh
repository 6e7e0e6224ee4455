# shellcheck shell=bash
# A published MCP server, at the versions in the lock file.
mcp=$PWD/target/tools/mcp
if ! cmp -s tests/e2e/mcp/package-lock.json "$mcp/installed.json"; then
    echo "Installing the MCP reference server" >&2
    mkdir -p "$mcp"
    cp tests/e2e/mcp/package.json tests/e2e/mcp/package-lock.json "$mcp"
    (cd "$mcp" && npm ci --no-audit --no-fund --ignore-scripts >&2 && cp package-lock.json installed.json) ||
        fail "The MCP reference server could not be installed. Check that npm works, then try again."
fi
