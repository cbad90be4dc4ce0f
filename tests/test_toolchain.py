import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from importlib.resources import files
from pathlib import Path

import pytest

SCRIPT = str(files("workflows") / "scripts" / "toolchain.sh")
BASIC_TOOLS = "awk bash cat chmod echo find grep ln mkdir mktemp rm sed sh sleep tr"

CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {}\n"
UNITTEST = CASE.format("import calc; self.assertEqual(calc.add(1, 2), 3)")
PYTEST = "import calc\ndef test_it():\n    assert calc.add(1, 2) == 3\n"
CALC = "def add(a, b):\n    return a + b\n"
GO_MOD = "module sample\n\ngo 1.18\n"
GO_TEST = 'package sample\nimport "testing"\nfunc TestIt(t *testing.T) {}\n'
CARGO = '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"\n'
PROJECT = '[project]\nname = "sample"\nversion = "1"\n'


def package(test, **fields):
    return json.dumps({"scripts": {"lint": 'echo "}"', "test": test}, **fields}, indent=2)


class Project:
    """A repository whose PATH holds only basic tools and those that a test adds."""

    def __init__(self, folder):
        self.root, self.bin, self.home = (folder / name for name in ("repo", "bin", "home"))
        for path in (self.root, self.bin, self.home):
            path.mkdir()
        self.env = {"HOME": str(self.home), "PATH": str(self.bin), "PIP_NO_INDEX": "1"}
        self.add_tools(*BASIC_TOOLS.split())

    def add_tools(self, *names):
        for name in names:
            (self.bin / name).symlink_to(shutil.which(name) or pytest.skip(f"needs {name}"))

    def add_program(self, name, source):
        (self.bin / name).write_text(f"#!/bin/sh\n{source}\n")
        (self.bin / name).chmod(0o755)

    def add_python(self):
        self.add_program("python3", f'exec "{sys.executable}" "$@"')

    def write(self, contents):
        for name, content in contents.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content.encode())

    def run(self, *args, **env):
        return subprocess.run(
            [self.bin / "bash", SCRIPT, *args],
            cwd=self.root,
            env=self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def passes(self, *args, **env):
        done = self.run(*args, **env)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def fails(self, *args, **env):
        done = self.run(*args, **env)
        assert done.returncode != 0, done.stdout
        return done.stdout


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("dirty", [False, True], ids=["clean", "crlf-and-bom"])
@pytest.mark.parametrize(
    ("kind", "contents"),
    [
        ("none", {}),
        ("make", {"Makefile": "test: build\n\ttrue\n", "test_a.py": PYTEST}),
        ("make", {"GNUmakefile": "check test:\n\ttrue\n"}),
        ("none", {"Makefile": ".PHONY: test\ntest := 1\ntest-all:\n\techo test: x\n# test:\n"}),
        ("pytest", {"tests/test_a.py": PYTEST}),
        ("pytest", {"tests/test_a.py": UNITTEST, "requirements-dev.txt": "pytest\n"}),
        ("pytest", {"tests/test_a.py": UNITTEST, "tests/not_a_package/test_b.py": UNITTEST}),
        ("unittest", {"tests/test_a.py": UNITTEST}),
        ("unittest", {"app/__init__.py": "", "app/tests.py": UNITTEST}),
        ("none", {"pyproject.toml": PROJECT + "[tool.pytest]\n", ".venv/test_a.py": PYTEST}),
        ("npm", {"package.json": package("node --test"), "tools/test_a.py": PYTEST}),
        ("pytest", {"package.json": package("x"), "pyproject.toml": PROJECT, "test_a.py": PYTEST}),
        ("pnpm", {"package.json": package("vitest"), "pnpm-lock.yaml": ""}),
        ("yarn", {"package.json": package("jest"), "yarn.lock": ""}),
        ("yarn", {"package.json": package("jest", packageManager="yarn@4.5.0")}),
        ("none", {"package.json": package('echo "Error: no test specified" && exit 1')}),
        ("none", {"package.json": '{"scripts": {}, "directories": {"test": "test"}}'}),
        ("go", {"go.mod": GO_MOD, "a/a_test.go": GO_TEST}),
        ("none", {"go.mod": GO_MOD, "vendor/a/a_test.go": GO_TEST}),
        ("cargo", {"Cargo.toml": CARGO, "src/lib.rs": "#[tokio::test]\nasync fn it() {}\n"}),
        ("cargo", {"Cargo.toml": CARGO, "src/lib.rs": "\n/// ```\n/// f()\n/// ```\n"}),
        ("none", {"Cargo.toml": CARGO, "src/main.rs": "fn main() {}\n"}),
    ],
)
def test_detect(project, kind, contents, dirty):
    if dirty:
        contents = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in contents.items()}
    project.write(contents)
    found = json.loads(project.passes("detect"))
    assert (found["kind"], bool(found["command"])) == (kind, kind != "none")


def test_a_configured_command_wins_and_stays_text(project):
    project.write({"Makefile": "test:\n"})
    command = "echo \"é & \\n\"\t'$HOME'\necho \x1b"
    found = json.loads(project.passes("detect", TEST_COMMAND=command))
    assert found == {"kind": "configured", "command": command}
    assert project.passes("test", "configured", TEST_COMMAND=command).startswith("é & \\n $HOME")
    assert project.run("test", "configured", TEST_COMMAND="(exit 7) | cat\ntrue").returncode == 7
    assert json.loads(project.passes("detect", TEST_COMMAND=""))["kind"] == "none"


def test_no_command_is_no_pass(project):
    assert "no test command" in project.fails("test", "none")
    assert "no test command" in project.fails("test", "configured")
    assert "unknown kind" in project.fails("test", "maven")
    assert "usage" in project.fails("test")


def test_a_process_left_running_does_not_hold_up_the_result(project):
    pid = int(project.passes("test", "configured", TEST_COMMAND="sleep 600 & echo $!"))
    os.kill(pid, signal.SIGTERM)


def test_with_nothing_to_set_up_nothing_happens(project):
    project.write({"README.md": "", "package.json": "{}", "requirements.txt": "# none yet\n"})
    assert project.passes("setup") == ""
    assert list(project.home.iterdir()) == []


@pytest.mark.parametrize(
    ("tool", "contents"),
    [
        ("python3", {"test_a.py": UNITTEST}),
        ("npm", {"package.json": package("jest")}),
        ("go", {"go.mod": GO_MOD}),
        ("cargo", {"Cargo.toml": CARGO}),
        ("make", {"Makefile": "test:\n"}),
    ],
)
def test_a_missing_tool_is_named_with_the_fix(project, tool, contents):
    project.write(contents)
    assert f"needs `{tool}`, which is not on PATH. Install" in project.fails("setup")


@pytest.mark.parametrize(("kind", "test"), [("unittest", UNITTEST), ("pytest", PYTEST)])
def test_plain_python_needs_no_installer(project, kind, test):
    project.add_python()
    project.write({"pyproject.toml": PROJECT + "dependencies = []\n"})
    project.write({"src/calc.py": CALC, "tests/test_a.py": test})
    assert "pip install" not in project.passes("setup") + project.passes("setup")
    project.passes("test", kind)

    # An edit of the same size, in the same second.
    source = project.root / "src/calc.py"
    before = source.stat()
    source.write_text(CALC.replace("+", "-"))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "-1" in project.fails("test", kind)

    for vacuous in (CASE.format("self.skipTest('later')"), "import os\nos._exit(0)\n"):
        project.write({"tests/test_a.py": vacuous})
        assert "ran no tests" in project.fails("test", kind)
    project.write({"tests/test_a.py": ""})
    project.fails("test", kind)


def write_wheel(folder, name):
    info = f"{name}-1.dist-info"
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", CALC)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_requirements_are_installed_for_the_agents_plain_python(project, installer):
    (project.bin / "python3").symlink_to(Path(sys.executable).resolve())
    if installer == "uv":
        (project.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    write_wheel(project.root, "calc")
    offline = "--no-index\n--find-links .\n"
    project.write({"requirements-dev.txt": offline + "calc\n", "test_a.py": UNITTEST})
    project.passes("setup", UV_OFFLINE="1")
    project.passes("test", "unittest")
    project.passes("test", "configured", TEST_COMMAND="cd / && python -c 'import calc'")
    project.write({"requirements-dev.txt": offline + "absent\n"})
    assert "failed; its output is above" in project.fails("setup", UV_OFFLINE="1")


EXTRAS = PROJECT + '[project.optional-dependencies]\ndocs = ["a"]\n"test" = [\n"dev==1",\n]\n'
GROUPS = '[dependency-groups]\ndev = ["b"]\ngpu = ["c"]\n'
NODE = package("jest", devDependencies={"jest": "1"})


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"pyproject.toml": EXTRAS + GROUPS + "[build-system]\n"}, "-e .[test] --group=dev\n"),
        ({"pyproject.toml": EXTRAS}, "-r pyproject.toml --extra=test\n"),
        ({"setup.py": ""}, "python -e .[test,tests,testing,dev,develop]\n"),
        ({"pyproject.toml": EXTRAS + GROUPS, "uv.lock": ""}, "--extra=test --group=dev\n"),
        ({"pyproject.toml": EXTRAS, "poetry.lock": ""}, "poetry install"),
        ({"package.json": NODE}, "npm install --no-package-lock"),
        ({"package.json": NODE, "package-lock.json": ""}, "npm ci"),
        ({"package.json": NODE, "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, " pnpm@8\n"),
        ({"package.json": NODE, "yarn.lock": "__metadata:\n"}, " @yarnpkg/cli-dist@4\n"),
        ({"package.json": NODE, "yarn.lock": ""}, "yarn install --frozen-lockfile"),
    ],
)
def test_the_installer_follows_the_manifest(project, contents, expected):
    for name in ("uv", "poetry", "npm", "pnpm", "yarn"):
        project.add_program(name, '[ "$1" != --version ] || echo 1.22.0')
    project.write(contents)
    assert expected in project.passes("setup")


def test_make_runs_its_target_beside_a_folder_of_that_name(project):
    project.add_tools("make")
    project.write({"Makefile": "test:\n\t@echo checked\n", "test/data": ""})
    assert project.passes("test", "make") == "checked\n"
    project.write({"Makefile": "test:\n"})
    assert "ran no tests" in project.fails("test", "make")


def test_node(project):
    project.add_tools("node", "npm")
    project.env["npm_config_offline"] = "true"
    project.write({"package.json": package("node --test")})
    assert project.passes("setup") == ""
    assert "ran no tests" in project.fails("test", "npm")
    project.write({"a.test.js": "require('node:test')('it', () => {})"})
    project.passes("test", "npm")


@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_go(project):
    project.env |= {"PATH": os.environ["PATH"], "GOPROXY": "off"}
    project.write({"go.mod": GO_MOD, "a_test.go": GO_TEST})
    project.passes("setup")
    project.passes("test", "go")
    project.write({"a_test.go": "package sample\n"})
    assert "ran no tests" in project.fails("test", "go")


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_cargo(project):
    rustup = Path(shutil.which("cargo")).parents[2] / ".rustup"
    project.env |= {
        "PATH": os.environ["PATH"],
        "RUSTUP_HOME": os.getenv("RUSTUP_HOME", str(rustup)),
    }
    if subprocess.run(["cargo", "-V"], env=project.env, capture_output=True).returncode:
        pytest.skip("cargo has no toolchain outside its own home")
    project.write({"Cargo.toml": CARGO, "src/main.rs": "fn main() {}\n#[test]\nfn it() {}\n"})
    project.passes("setup", CARGO_NET_OFFLINE="true")
    project.passes("test", "cargo")
    project.write({"src/main.rs": "fn main() {}\n"})
    assert "ran no tests" in project.fails("test", "cargo")
