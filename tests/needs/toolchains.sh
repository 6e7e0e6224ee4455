# shellcheck shell=bash
# The toolchain tests run as an ordinary user, with the system's PATH.
need make:make node:nodejs npm:npm
PATH=/usr/local/bin:/usr/bin:/bin command -v micromamba >/dev/null ||
    fail "The toolchain tests need micromamba. Put it in /usr/local/bin, then try again."
