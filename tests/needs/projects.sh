# shellcheck shell=bash
# The system's own Python and Postgres, since the tests also run projects as an ordinary user.
need_venv
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null || install_packages postgresql
