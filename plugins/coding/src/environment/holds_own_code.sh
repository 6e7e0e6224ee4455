# shellcheck shell=bash
# Runs after setup, and prints what it built or copied from the project's own source. If there is any, a check that
# skipped setup would run the old code.
export LC_ALL=C

# What is new in the checkout, other than dependencies and notes on them.
git ls-files --others --directory --no-empty-directory | grep -vE \
    '(^|/)(node_modules|\.?venv|\.yarn|\.pnp\.[a-z.]+|\.bundle|vendor|\.husky|__pycache__|[^/]+\.egg-info|\.pdm-python|_?version\.py|[^/]+\.lock)(/|$)'

# Python packages that were installed from a folder, and not as links to it.
find . "$HOME" -name direct_url.json -path '*.dist-info/*' -not -path "$HOME/.cache/uv/*" -print0 2>/dev/null |
    xargs -0r grep -lZ '"file:' | xargs -0r grep -L '"editable": *true'

# Yarn and pnpm copy these.
git grep -lE '"file:|"injected"|inject-?[wW]orkspace' -- '*package.json' '*.npmrc' '*pnpm-workspace.yaml'
true
