# shellcheck shell=bash
# Two published packages that carry Agent Skills. The tests load those folders as they are.
if [[ ! -d target/tools/skills/typer ]]; then
    need_venv
    echo "Installing published skills" >&2
    /usr/bin/python3 -m venv target/tools/skills-pip
    target/tools/skills-pip/bin/pip install -q --no-deps --no-compile --upgrade --target target/tools/skills \
        fastapi==0.168.4 typer==0.29.5 >&2
fi
