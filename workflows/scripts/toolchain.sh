#!/usr/bin/env bash
# Installs, finds and runs the tests of an ordinary project, from the root of its repository.
#
#   toolchain.sh setup       install what the tests need, so that they then run offline
#   toolchain.sh detect      print {"kind": ..., "command": ...}
#   toolchain.sh test KIND   run that kind of test; a run of zero tests fails
#
# `test` writes JUnit XML to $TEST_REPORT, if that is set. Only pytest's lists any tests.
#
# $TEST_COMMAND is `test` from .archon/config.yaml. Tools go under $HOME, which is the run's own.
set -eu
shopt -s nullglob

PREFIX=$HOME/.local
export PATH=$PREFIX/bin:$PATH CI=true NO_COLOR=1

# --- Reading the project

fail() { printf 'toolchain: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
run() { printf '+ %s\n' "$*"; "$@" </dev/null || fail "\`$*\` failed; its output is above."; }

need() { # PROGRAM WHAT-TO-INSTALL
    has "$1" || fail "this project needs \`$1\`, which is not on PATH. Install $2 where" \
        "Archon runs, or set \`setup\` and \`test\` in .archon/config.yaml."
}

text() { # FILE...: those that exist, without carriage returns or a byte-order mark
    local file
    for file; do
        [[ ! -f $file ]] || { LC_ALL=C sed $'s/\r$//; 1s/^\xef\xbb\xbf//' <"$file"; echo; }
    done
}

mentions() { # PATTERN FILE...: most do not exist, and must not cost a process each
    local file
    for file in "${@:2}"; do
        if [[ -f $file ]] && text "$file" | grep -Eq -- "$1"; then return; fi
    done
    return 1
}

own_files() { # FIND-EXPRESSION, over the project's own files
    find . -type d \( -name '.?*' -o -name node_modules -o -name venv -o -name site-packages \
        -o -name vendor -o -name third_party -o -name testdata -o -path ./target \) -prune \
        -o -type f "$@"
}

# --- Python

TEST_SETS=(test tests testing dev develop)
python_tests() {
    own_files \( -name 'test_*.py' -o -name '*_test.py' -o -name tests.py -o -name test.py \) \
        -exec grep -lE '^[[:space:]]*(async )?def test' {} +
}

requirement_files() {
    local set file names=(requirements.txt)
    for set in "${TEST_SETS[@]}"; do
        names+=(requirements{-,_,/}"$set".txt "$set"{-,_,/}requirements.txt)
    done
    for file in "${names[@]}"; do
        if mentions '^[[:space:]]*[^#[:space:]]' "$file"; then echo "$file"; fi
    done
}

test_sets() { # TABLE-PATTERN: the keys of that pyproject.toml table that are meant for tests
    text pyproject.toml | tr -d "\"' \t" |
        awk -F= -v table="^[[]($1)]" -v sets=" ${TEST_SETS[*]} " '
        /^\[/ { inside = $0 ~ table }
        inside && $2 ~ /^\[/ && index(sets, " " $1 " ") { print $1 }'
}

is_python_package() {
    [[ -f setup.py ]] || mentions '^\[(build-system|tool\.setuptools)[].]' pyproject.toml ||
        mentions '^\[options' setup.cfg
}

declares_python_dependencies() {
    [[ -n $(requirement_files) ]] || is_python_package ||
        text pyproject.toml | sed '/^dependencies *= *\[ *\]/d' |
        grep -Eq '^(dynamic|(optional-|dev-)?dependenc)|^\[.*(dependenc|project.scripts)'
}

is_python_project() {
    [[ -n $(requirement_files) ]] || is_python_package ||
        mentions '^\[(project|tool\.poetry|dependency-groups)\]' pyproject.toml
}

unittest_start() {
    local folder
    for folder in tests test; do
        if [[ -d $folder && ! -f $folder/__init__.py ]]; then echo "./$folder" && return; fi
    done
    echo .
}

unittest_finds() { # FILE START: discovery silently skips other names, and folders but packages
    local folder=${1%/*}
    [[ ${1##*/} == test* && $1 == "$2"/* ]] || return 1
    while [[ $folder != "$2" ]]; do
        [[ -f $folder/__init__.py ]] || return 1
        folder=${folder%/*}
    done
    grep -Eq '^class .*\(.*Test' "$1" && ! grep -Eq 'pytest|^(async )?def test' "$1"
}

python_kind() {
    local tests file start
    tests=$(python_tests) || true
    [[ -n $tests ]] || return 1
    # shellcheck disable=SC2046  # these names have no spaces
    if [[ -f pytest.ini || -n $(own_files -name conftest.py -print) ]] ||
        mentions pytest pyproject.toml setup.cfg setup.py tox.ini $(requirement_files); then
        echo pytest && return
    fi
    start=$(unittest_start)
    while IFS= read -r file; do
        [[ -f manage.py ]] || unittest_finds "$file" "$start" || { echo pytest && return; }
    done <<<"$tests"
    echo unittest
}

make_venv() { # FOLDER
    [[ ! -f $1/pyvenv.cfg ]] || return 0
    # uv picks the Python that the project asks for, which it may have to download.
    if has uv && declares_python_dependencies; then
        run uv venv --quiet --allow-existing "$1"
    else
        need python3 "Python 3"
        run python3 -m venv --without-pip "$1"
    fi
    # Or else a plain `pip` would be another Python's, and tell of packages that are not here.
    mkdir -p "$1/bin"
    printf '#!/bin/sh\nexec "%s/bin/python" -m pip "$@"\n' "$1" >"$1/bin/pip"
    chmod +x "$1/bin/pip"
}

pip_install() { # VENV ARGUMENT...
    local python=$1/bin/python
    shift
    if has uv; then run uv pip install --python "$python" "$@" && return; fi
    "$python" -c 'import pip' 2>/dev/null || "$python" -m ensurepip --default-pip >/dev/null ||
        fail "this Python has no pip. Install uv, or python3-venv on Debian and Ubuntu."
    [[ $* != *--group* ]] || run "$python" -m pip install --quiet 'pip>=25.1'
    run "$python" -m pip install --no-input --disable-pip-version-check "$@"
}

python_tool() { # NAME: in a venv of its own, so that it cannot disturb the project's versions
    local venv=$HOME/.cache/toolchain/$1
    if has "$1"; then return; fi
    make_venv "$venv"
    pip_install "$venv" "$1"
    mkdir -p "$PREFIX/bin" && ln -sf "$venv/bin/$1" "$PREFIX/bin/"
}

install_python_dependencies() {
    local name extras=() groups=() wanted=()
    for name in $(test_sets 'project.optional-dependencies|tool.poetry.extras'); do
        extras+=("$name")
    done
    for name in $(test_sets dependency-groups); do groups+=("--group=$name"); done
    if [[ -f uv.lock ]]; then
        UV_PROJECT_ENVIRONMENT=$PREFIX run uv sync --frozen --inexact --all-packages \
            "${extras[@]/#/--extra=}" "${groups[@]}"
    elif [[ -f poetry.lock ]] || mentions '^\[tool\.poetry[].]' pyproject.toml; then
        python_tool poetry
        VIRTUAL_ENV=$PREFIX run poetry install --no-interaction "${extras[@]/#/--extras=}"
    else
        for name in $(requirement_files); do wanted+=(-r "$name"); done
        if is_python_package; then
            # Extras may be declared in code, and asking for one that is absent only warns.
            [[ ${#extras[@]} != 0 ]] || extras=("${TEST_SETS[@]}")
            wanted+=(-e ".[$(IFS=,; echo "${extras[*]}")]")
        elif mentions '^\[project\]' pyproject.toml; then
            # An application may not be buildable, and pip cannot install only its dependencies.
            python_tool uv
            wanted+=(-r pyproject.toml "${extras[@]/#/--extra=}")
        fi
        pip_install "$PREFIX" "${wanted[@]}" "${groups[@]}"
    fi
}

setup_python() {
    local kind borrowed='' site
    kind=$(python_kind) || is_python_project || return 0
    if declares_python_dependencies; then
        [[ ! -f uv.lock ]] || python_tool uv
        make_venv "$PREFIX"
        install_python_dependencies
    else
        # With nothing to install but pytest, the machine's own copy saves the download.
        [[ $kind != pytest ]] || borrowed=$(python3 -I -c \
            'import pytest; print(pytest.__path__[0] + "/..")' 2>/dev/null) || true
        make_venv "$PREFIX"
    fi
    if ! is_python_package; then
        for site in "$PREFIX"/lib/*/site-packages; do
            printf '%s\n' "$PWD" "$PWD/src" "$borrowed" >"$site/project.pth"
        done
    fi
    if [[ -n $borrowed ]]; then
        printf '#!/bin/sh\nexec python -m pytest "$@"\n' >"$PREFIX/bin/pytest"
        chmod +x "$PREFIX/bin/pytest"
    elif [[ $kind == pytest && ! -x $PREFIX/bin/pytest ]]; then
        pip_install "$PREFIX" pytest
    fi
}

# --- Node

STRING='"([^"\\]|\\.)*"'
package_json() { text package.json | tr -d ' \t\n'; }

has_node_tests() {
    local pattern="\"scripts\":[{]($STRING:$STRING,)*\"test\":($STRING)"
    [[ $(package_json) =~ $pattern ]] || return 1
    [[ ${BASH_REMATCH[4]} != '""' && ${BASH_REMATCH[4]} != *[Nn]otestspecified* ]]
}

pinned_manager() { package_json | sed -n 's/.*"packageManager":"\([a-z]*@[0-9][^"+]*\).*/\1/p'; }

node_kind() {
    local pinned
    pinned=$(pinned_manager)
    if [[ $pinned =~ ^(npm|pnpm|yarn)@ ]]; then echo "${pinned%@*}"
    elif [[ -f pnpm-lock.yaml ]]; then echo pnpm
    elif [[ -f yarn.lock ]]; then echo yarn
    else echo npm
    fi
}

node_tool() { # pnpm|yarn: the pinned version, or else one that reads the lock file
    local version package=$1 present
    version=$(pinned_manager | sed -n "s/^$1@//p")
    if [[ -n $version ]]; then :
    elif mentions '^__metadata:' yarn.lock && [[ $1 == yarn ]]; then version=4
    elif [[ $1 == yarn ]]; then version=1
    elif mentions "^lockfileVersion: '?5" pnpm-lock.yaml; then version=7
    elif mentions "^lockfileVersion: '?6" pnpm-lock.yaml; then version=8
    else version=10
    fi
    present=$("$1" --version 2>/dev/null </dev/null) || true
    [[ $present. != "$version".* ]] || return 0
    [[ $1 != yarn || ${version%%.*} == 1 ]] || package=@yarnpkg/cli-dist
    run npm install --global --force --prefix "$PREFIX" --no-audit --no-fund "$package@$version"
}

setup_node() {
    local kind packages='([dD]ependencies":[{]"|"workspaces":)'
    [[ $(package_json) =~ $packages || -f pnpm-workspace.yaml ]] || packages=''
    [[ -n $packages ]] || has_node_tests || return 0
    need npm "Node.js with npm"
    kind=$(node_kind)
    [[ $kind == npm ]] || node_tool "$kind"
    # With CI set, pnpm and later Yarns refuse to change a lock file. Yarn 1 must be told.
    if [[ $kind == yarn && $(yarn --version) == 1.* ]]; then run yarn install --frozen-lockfile
    elif [[ $kind != npm ]]; then run "$kind" install
    elif [[ -z $packages ]]; then :
    elif [[ -f package-lock.json || -f npm-shrinkwrap.json ]]; then run npm ci --no-audit --no-fund
    else run npm install --no-package-lock --no-audit --no-fund
    fi
}

# --- Make, Go and Rust

has_make_tests() {
    mentions '^([^[:space:]#:=]+ +)*test( +[^[:space:]#:=]+)* *::?($|[^=:])' \
        GNUmakefile makefile Makefile
}

has_go_tests() { [[ -f go.mod && -n $(own_files -name '*_test.go' -print) ]]; }

has_cargo_tests() { # a test attribute, or an example in a doc comment
    local pattern='#\[([a-z_]+::)*[a-z_]*test|cfg\(test\)|//[/!] *```(rust)?[[:space:]]*$'
    [[ -f Cargo.toml && -n $(own_files -name '*.rs' -exec grep -lE "$pattern" {} +) ]]
}

setup() {
    if [[ $(kind) == make ]]; then need make "GNU Make"; fi
    setup_python
    setup_node
    if [[ -f go.mod ]]; then
        need go Go
        [[ -f vendor/modules.txt ]] || run go mod download -modcacherw
    fi
    if [[ -f Cargo.toml ]]; then
        need cargo "Rust with Cargo"
        run cargo fetch
    fi
}

# --- Choosing and running the tests

kind() {
    if [[ ${TEST_COMMAND-} =~ [^[:space:]] ]]; then echo configured
    elif [[ -v TEST_COMMAND ]]; then echo none # `test: false`
    elif has_make_tests; then echo make
    elif is_python_project && python_kind; then :
    elif has_node_tests; then node_kind
    elif has_go_tests; then echo go
    elif has_cargo_tests; then echo cargo
    else python_kind || echo none
    fi
}

command_of() { # KIND
    case $1 in
        configured) printf '%s\n' "${TEST_COMMAND-}" | tr -d '\r' ;;
        # Make would take a folder named test for a target that is up to date.
        make) if [[ -e test ]]; then echo "make --eval='.PHONY: test' test"
            else echo make test; fi ;;
        pytest) echo python -m pytest ;;
        unittest) if [[ -f manage.py ]]; then echo python manage.py test --no-input
            else echo "python -m unittest discover -s $(unittest_start)"; fi ;;
        npm | pnpm | yarn) echo "$1 test" ;;
        go) echo go test ./... ;;
        cargo) echo cargo test --workspace --offline ;;
        none) ;;
        *) fail "unknown kind of test \`$1\`; \`toolchain.sh detect\` prints the right one." ;;
    esac
}

detect() {
    local kind command code escape character
    kind=$(kind)
    command=$(command_of "$kind" | sed 's/[\\"]/\\&/g')
    for code in {1..31}; do
        printf -v escape '\\u%04x' "$code"
        printf -v character %b "$escape"
        command=${command//"$character"/"$escape"}
    done
    printf '{"kind": "%s", "command": "%s"}\n' "$kind" "$command"
}

ran_tests() { # KIND LOG JUNIT-REPORT
    local none='^Ran 0 tests|^(#|ℹ) pass 0$|^ *0 passing|^No test(s| files) found|no tests ran'
    none+="|^make: (Nothing to be done for .test'|.test' is up to date)"
    local some='^Ran [1-9]|(#|ℹ) pass [1-9]|[1-9][0-9]* pass(ed|ing)|^ok[[:space:]]'
    case $1 in
        pytest) [[ -f $3 ]] && awk -v RS='<' '/^testcase / { n++ } /^skipped / { n-- }
            END { exit n < 1 }' "$3" ;;
        unittest) awk '/^Ran [0-9]+ test/ { n = $2 } sub(/^OK \(skipped=/, "") { n -= $0 }
            END { exit n < 1 }' "$2" ;;
        go) grep -E '^ok[[:space:]]' "$2" | grep -qv 'no tests to run' ;;
        cargo) grep -q '^test result: ok\. [1-9]' "$2" ;;
        *) ! grep -Eq "$none" "$2" || grep -Eq "$some" "$2" ;;
    esac
}

run_tests() { # KIND
    local command follower status=0
    command=$(command_of "$1")
    [[ $command =~ [^[:space:]] ]] ||
        fail "there is no test command. Set \`test\` in .archon/config.yaml."
    [[ $1 == configured ]] || need "${command%% *}" it
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    [[ $1 != pytest ]] || export PYTEST_ADDOPTS="${PYTEST_ADDOPTS-} '--junitxml=$scratch/junit.xml'"
    # Python trusts cached bytecode after an edit that keeps a file's size and second.
    own_files -path '*/__pycache__/*.pyc' -exec rm -f {} +
    # Through a pipe, a server that the tests leave running would keep us waiting.
    : >"$scratch/log"
    exec 3<"$scratch/log"
    while sleep 1 >/dev/null 2>&1; do cat <&3; done &
    follower=$!
    bash -e -o pipefail -c "$command" </dev/null >>"$scratch/log" 2>&1 3<&- || status=$?
    kill "$follower" 2>/dev/null || true
    cat <&3
    if [[ -n ${TEST_REPORT-} ]]; then
        cp "$scratch/junit.xml" "$TEST_REPORT" 2>/dev/null || echo '<testsuites/>' >"$TEST_REPORT"
    fi
    [[ $status == 0 ]] || exit "$status"
    ran_tests "$1" "$scratch/log" "$scratch/junit.xml" ||
        fail "\`$command\` ran no tests, which is not a pass."
}

case ${1-}/$# in
    setup/1) setup ;;
    detect/1) detect ;;
    test/2) run_tests "$2" ;;
    *) fail "usage: toolchain.sh setup | detect | test KIND" ;;
esac
