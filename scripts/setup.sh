#!/usr/bin/env bash
# Makes .venv and installs what Archon needs; with `dev`, also what its tests and linters need.
# Whatever is already in place is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."

BUN_VERSION=1.5.0
profile=${1:-runtime}

fail() { printf 'setup: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

as_root() {
    if [[ $EUID == 0 ]]; then "$@"
    elif has sudo; then sudo "$@"
    else fail "there is no sudo. As root, run: $*"
    fi
}

install_packages() { # by their Debian names
    echo "setup: installing $*"
    if has apt-get; then
        as_root apt-get update -qq
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@"
    elif has dnf; then as_root dnf install -y "$@"
    elif has zypper; then as_root zypper --non-interactive install "$@"
    elif has pacman; then as_root pacman -S --needed --noconfirm "${@/#gh/github-cli}"
    elif has apk; then as_root apk add "${@/#gh/github-cli}"
    else fail "no known package manager. Install these, then try again: $*"
    fi
}

find_python() {
    local name
    for name in python3 python3.{11..15}; do
        if "$name" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$name" && return
        fi
    done
    return 1
}

system_programs() {
    local missing=()
    has bwrap || missing+=(bubblewrap)
    has git || missing+=(git)
    has python3 || missing+=(python3)
    if [[ $profile == dev ]]; then
        has make || missing+=(make)
        has gh || missing+=(gh)
        has npm || missing+=(npm)
    fi
    [[ ${#missing[@]} == 0 ]] || install_packages "${missing[@]}"
}

virtual_environment() {
    local python
    if [[ -x .venv/bin/pip && -x .venv/bin/python ]]; then return; fi
    python=$(find_python) || fail "Archon needs Python 3.11 or newer on PATH."
    # Debian and Ubuntu ship this part of the standard library separately.
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$python-venv"
    rm -f .venv/.installed-*
    "$python" -m venv .venv
}

python_packages() {
    local stamp=.venv/.installed-$profile wanted target=.
    wanted=$(cat pyproject.toml constraints.txt | cksum)
    if grep -qsFx -- "$wanted" "$stamp" .venv/.installed-dev; then return; fi
    [[ $profile != dev ]] || target='.[dev]'
    echo "setup: installing Python packages into .venv"
    .venv/bin/python -m pip install --quiet --disable-pip-version-check \
        --constraint constraints.txt --editable "$target"
    echo "$wanted" >"$stamp"
}

bun() {
    [[ $(.venv/bin/bun --version 2>/dev/null) == "$BUN_VERSION" ]] ||
        npm install --global --prefix .venv --allow-scripts=bun --no-audit --no-fund \
            "bun@$BUN_VERSION"
}

[[ $OSTYPE == linux* ]] ||
    fail "Archon's sandbox needs Linux. Use a Linux virtual machine, WSL 2 or the Dockerfile."
system_programs
virtual_environment
python_packages
[[ $profile != dev ]] || bun
