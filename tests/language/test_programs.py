"""Programs run by the real bash, bun and uv."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.language.programs import UnsafeReference, bash, inline_script, named_script
from engine.language.references import Input, Output, Variable
from engine.language.values import BadValue, LargeText, text_of

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
PIECES = [
    *"'\"`\\$*?[]{}()&|;<>#!% \t\n\r\x01\x7f\ufeffé",
    *("$(touch marker)", "`touch marker`", "a[$(touch marker)]", "'''", '"""', "\nEOF\n"),
    *("$a.output", "${HOME}", "-n", "';touch marker;'", "__import__('os').mkdir('marker')"),
    "${require('fs').mkdirSync('marker')}",
]
CHARACTERS = st.characters(codec="utf-8", exclude_characters="\0")
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(CHARACTERS, max_size=4), max_size=12).map(
    "".join
)
NASTY = "".join(PIECES) + "\n\n"
BIG = NASTY * 1000


class Folder:
    """A stage and a working directory."""

    def __init__(self, path):
        self.path = path
        self.sources = str(path / "sources")
        self._names = itertools.count()

    def put(self, value):
        path = self.path / f"staged {next(self._names)}"
        if isinstance(value, LargeText):
            path.hardlink_to(value.path)
        else:
            path.write_bytes(text_of(value).encode())
        return str(path)

    def large(self, data):
        path = self.path / f"large{next(self._names)}"
        path.write_bytes(data)
        return LargeText(path)

    def start(self, program, value="", env=None):
        resolve = value if callable(value) else lambda _: value
        call = program.invocation(resolve, env or {}, self)
        base = {"PATH": PATH, "HOME": str(self.path), "LANG": "C.UTF-8", "UV_OFFLINE": "1"}
        done = subprocess.run(
            call.argv,
            env=base | call.env,
            cwd=self.path,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert not (self.path / "marker").exists()
        return done

    def run(self, program, value="", env=None):
        done = self.start(program, value, env)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return done.stdout.decode(errors="surrogateescape")


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def run(program, value, staged=False):
    with tempfile.TemporaryDirectory() as name:
        folder = Folder(Path(name))
        return folder.run(program, folder.large(value.encode()) if staged else value)


def need(runtime):
    if not shutil.which(runtime, path=PATH):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{runtime} is missing")


def script(runtime, text):
    need(runtime)
    return inline_script(text, runtime, [])


# In these tables @ stands for the reference in a program, and for its value in the output.
BASH = [
    ("printf '[%s]' @", "[@]"),
    ("printf '[%s]' é@/@", "[é@/@]"),
    ('printf %s "é @ "', "é @ "),
    ("printf %s 'a \\@ \"$b'", 'a \\@ "$b'),
    ("printf %s $'\\t@\\t\\''", "\t@\t'"),
    ('v=@; printf %s "$v"', "@"),
    ('f() { local v=@; printf %s "$v"; }; f', "@"),
    ('a=(@ @); printf %s "${#a[*]}${a[1]}"', "2@"),
    ('for v in @; do printf %s "$v"; done', "@"),
    ('printf %s "$@" $@ \'$@\' "\\$@" "\\\\@"', "$@$@$@$@\\@"),
    ("cat <<< @", "@\n"),
    ("cat <<EOF\n'@' \"@\" \\$x\nEOF", "'@' \"@\" $x\n"),
    ("cat <<'EOF'\n$x `y` \\\n\\@ $(z) \\\\\nEOF", "$x `y` \\\n\\@ $(z) \\\\\n"),
    ('cat <<"E F"\n@\nE F', "@\n"),
    ("cat <<\\EOF | cat\n@$\nEOF", "@$\n"),
    ("cat <<-EOF\n\t@\n\t# @\n\tEOF", "@\n# @\n"),
    ("cat <<-'EOF'\n\t@\n\tEOF", "@\n"),
    ("cat <<A; cat <<'B'\n@\nA\n$x@\nB", "@\n$x@\n"),
    ("cat <<'EOF'\nEOF2\n  EOF\n'@\nEOF", "EOF2\n  EOF\n'@\n"),
    ("cat <<EOF\n\"$(printf %s \"it's @\" '@.') `printf %s '@.'`\nEOF", "\"it's @@. @.\n"),
    ("cat <<A\n$(cat <<'B'\n$x@.\nB\n)\nA", "$x@.\n"),
    ("printf %s \"$(cat <<'EOF'\nit's (@).\nEOF\n)\"", "it's (@)."),
    ("v=`cat <<'EOF'\n$x \\y \\\\z \\$w @.\nEOF\n`; printf %s \"$v\"", "$x \\y \\z $w @."),
    ("echo '<<X' $((1<<X)) # <<X\nprintf %s '@'\nX=\n", "<<X 1\n@"),
    ('printf %s "$(printf %s @ "@" \'@\' .)"', "@@@."),
    ("printf %s \"`printf %s @ '@' .`\"", "@@."),
    ("cat <(printf %s '@')", "@"),
    ("printf '[%s]' ${u:-@} \"${u:-@}\" ${u:-'@'} \"${u:-'@'}\"", "[@][@][@]['@']"),
    ('v=@.; printf %s "${v#@}" "${v#\'@\'}" "${v/%./@}"', "..@@"),
    ("case x@ in x@) echo same;; esac; case @xy in @) echo glob;; esac", "same\n"),
    ("case x@ in 'x@') echo same;; esac", "same\n"),
    ("[[ @ == @ && x@ != @ && @ == '@' && x@ =~ ^x@$ && x@ =~ ^'x@'$ ]] && echo ok", "ok\n"),
    ("sh -c 'printf %s \"$1\"' _ @", "@"),
    ('declare -A m; m[k@]=1; printf %s "${!m[*]}"', "k@"),
    ("echo $(( $(printf %s @ | wc -c) * 0 ))", "0\n"),
    ("f() { printf %s @; }; export -f f; bash -c f", "@"),
    ("set -u; IFS=a; printf '[%s]' @ # it's @", "[@]"),
    ("cat <> /dev/null; printf %s @ \"@\" '@'", "@@@"),
]


def spelled(text):
    return text.replace("@", "$a.output")


@pytest.mark.parametrize(("text", "expected"), BASH)
@pytest.mark.parametrize("value", ["", "*", NASTY], ids=["empty", "glob", "nasty"])
def test_bash_takes_a_value_as_data(text, expected, value):
    assert run(bash(spelled(text)), value) == expected.replace("@", value)


@given(TEXTS, st.booleans())
def test_bash_takes_any_text_in_every_context(value, staged):
    program = bash("".join(f"(\n{spelled(text)}\n)\n" for text, _ in BASH))
    expected = "".join(expected for _, expected in BASH).replace("@", value)
    assert run(program, value, staged) == expected


def test_comments_and_escapes_are_not_references(folder):
    program = bash('# $a.output $BASE_BRANCH\necho \\$b.output "\\$c.output" # $d.output')
    assert program.references == ()
    assert folder.run(program) == "$b.output $c.output\n"


def test_renaming_reaches_values_and_their_checks(folder):
    program = bash("echo $a.output $(($INPUTS.n + 1))")
    renamed = program.renamed(lambda old: Output("b") if old == Input("n") else old)
    assert renamed.references == (Output("a"), Output("b"))
    assert renamed.text == program.text
    assert folder.run(renamed, {Output("a"): [True], Output("b"): 2}.get) == "[true] 3\n"
    with pytest.raises(BadValue, match=r"\$b\.output is 'x', but on line 1"):
        folder.run(renamed, "x")


ARITHMETIC = [
    "echo $((@ + 1))",
    'echo "$(( "@" + 1 ))"',
    "echo $[@]",
    "(( @ > 1 ))",
    "if ((\n1 + ${u:-@}\n)); then :; fi",
    "for ((i = 0; i < @; i++)); do :; done",
    "let n=@+1",
    'let "n = @"',
    "[[ @ -eq 2 ]]",
    '[[ -n x && 1 -lt "@" ]]',
    "[[ ! @ -gt 5 || 1 -eq 1 ]]",
    "a[@]=1",
    "a=([@]=1)",
    'a=(1); echo "${a[@ + 0]}"',
    "v=abc; echo ${v:@}",
    'v=abc; echo "${v:0:@}"',
    "v=abc; echo ${v: -@}",
    "v=abc; echo ${v#$((@))}",
    "[[ 2 =~ ^$((@))$ ]]",
    "declare -i n=@",
    "declare -i n; n=@",
    "cat <<EOF\n$((@))\nEOF",
    'cat <<-EOF\n\t"`echo $((@ + 1))`\n\tEOF',
    "n=@; echo $((n + 1))",
    'n="@"; m=${n:-0}; [[ $m -gt 1 ]]',
    "n=@; n=$((n + 1))",
    "for n in @; do ((n)); done",
    "a=1 b=2 > log # note\n\n[[ -n x && @ -gt 1 ]]",
    "a=1 b=2\n[[ -n x && @ -gt 1 ]]",
    "n=@; (( n == 2 ))",
]


@pytest.mark.parametrize("text", ARITHMETIC)
@pytest.mark.parametrize("name", ["$a.output", "$ARGUMENTS", "${INPUTS_N}"])
def test_arithmetic_takes_only_integers(folder, text, name):
    program = bash(text.replace("@", name))
    folder.run(program, 2, {"ARGUMENTS": "2", "INPUTS_N": 2})
    value = "a[$(touch marker)]"
    with pytest.raises(BadValue, match="must be an integer"):
        folder.run(program, value, {"ARGUMENTS": value, "INPUTS_N": value})


@pytest.mark.parametrize(
    "text",
    [
        "[ @ -eq 1 ] 2>/dev/null; echo 1",
        'n=@; n=$(echo "$n" | tr -dc 0-9); echo $((n))',
        "n=@; n=${n//[^0-9]/}; echo $((n))",
        "n=@; [[ $n =~ ^[0-9]+$ ]] || n=1; echo $((n))",
        "n=@; echo $((${#n} / 2))",
    ],
)
def test_text_that_never_reaches_arithmetic_is_free(folder, text):
    assert folder.run(bash(spelled(text)), "x1") == "1\n"


CODE = [
    "eval @",
    'eval "echo $(echo @)"',
    'sh -c "echo @"',
    '/bin/bash -euo pipefail -c "echo @"',
    'sudo -u me env A=1 bash -lc "@"',
    'find . -exec sh -c "echo @" \\;',
    'ls | xargs -I{} sh -c "echo {} @"',
    'trap "echo @" EXIT',
    "bash <<EOF\necho @\nEOF",
    "true && sh -s x > log <<EOF\necho @\nEOF",
    "cat <<EOF | bash\necho @\nEOF",
    "cat > /dev/stdout <<EOF | bash\necho @\nEOF",
    'bash <<< "@"',
    "echo @ | sh",
    "source <(echo @)",
    "bash < <(echo @)",
    "@ --flag",
    '"@"',
    "A=1 exec @",
    "timeout 5 @",
    "x=$(@)",
    "printf -v @ x",
    "read -r @",
    'declare "@"',
    "declare @=1",
    "declare -a list=@",
    "unset @",
    'declare -i "n=@"',
    "declare -n r=@",
    "$SHELL -c @",
    "eval > log @",
    "time [[ @ -eq 1 ]]",
    "[[ -v @ ]]",
    "[ -v @ ]",
    'echo ${x~}; for x do :; done; eval "\n@"',
]


@pytest.mark.parametrize("text", CODE)
@pytest.mark.parametrize("name", ["$a.output", "$INPUTS.x", "$CONTEXT", "${INPUTS_X}"])
def test_a_value_may_not_become_shell_code(text, name):
    text = "echo é\n" + text.replace("@", name)
    with pytest.raises(UnsafeReference) as caught:
        bash(text)
    assert caught.value.offset == text.index(name)
    assert name.strip("${}") in caught.value.fix


@pytest.mark.parametrize("text", ["sh -c 'echo @'", "eval 'echo @'", "bash <<'E'\necho @\nE"])
def test_quotes_make_a_variable_safe_in_code_but_not_a_reference(folder, text):
    with pytest.raises(UnsafeReference):
        bash(spelled(text))
    program = bash(text.replace("@", '"$ARGUMENTS" "$STATE_DIR"'))
    env = {"ARGUMENTS": "$(touch marker)", "STATE_DIR": "/s"}
    assert folder.run(program, env=env) == "$(touch marker) /s\n"


@pytest.mark.parametrize(
    "text",
    [
        "bash run.sh @ <<< @",
        "command -v @",
        "A=@ make",
        "env A=@ make",
        "timeout @ make",
        "export A=@",
        "read -r a <<< @",
        "echo sh -c @",
        "echo @ | python3 -c 'print(input())' @",
        "python3 - @ <<'E'\nprint(1)\nE",
        "awk -v a=@ '{print a}'",
        "cat > run.sh <<E\n@\nE\nbash other.sh",
        'trap "rm $ARTIFACTS_DIR/x" EXIT; $ARTIFACTS_DIR/run @',
    ],
)
def test_arguments_and_input_are_data(folder, text):
    call = bash(spelled(text)).invocation(lambda _: NASTY, {}, folder)
    assert list(call.env.values()) == [NASTY]


@pytest.mark.parametrize(
    ("runtime", "text"),
    [
        ("bash", "python3 -c \"print('@')\""),
        ("bash", "python3 - <<'EOF'\nprint('@')\nEOF"),
        ("bash", "awk 'BEGIN { print \"@\" }'"),
        ("bash", 'sh -c "echo $BASE_BRANCH"'),
        ("bun", "require('child_process').execSync(`echo @`, {stdio: 'inherit'})"),
        ("bun", "Bun.spawnSync(['sh', '-c', 'echo @'], {stdout: 'inherit'})"),
        ("uv", "import os; os.system('echo @')"),
        ("uv", "import subprocess; subprocess.run(f'echo @', shell=True)"),
    ],
)
def test_code_for_another_program_takes_only_a_plain_word(folder, runtime, text):
    program = bash(spelled(text)) if runtime == "bash" else script(runtime, spelled(text))
    assert folder.run(program, "v1.2/x", {"BASE_BRANCH": "v1.2/x"}) == "v1.2/x\n"
    with pytest.raises(BadValue, match="another program's code"):
        folder.run(program, "';touch marker;'")


def test_pasted_variables_work_in_literal_text(folder):
    program = bash(
        "echo '$STATE_DIR $ARGUMENTS' \"$STATE_DIR_x\"; cat <<'E'\n$DOCS_DIR $CONTEXT\nE"
    )
    output = folder.run(program, NASTY, {"STATE_DIR": "/s", "ARGUMENTS": "no"})
    assert output == f"{NASTY} $ARGUMENTS /s_x\n{NASTY} $CONTEXT\n"
    assert folder.run(bash("STATE_DIR_x=own; echo $STATE_DIR_x")) == "own\n"


def test_the_base_branch_must_be_known_only_where_it_is_used():
    for text in ("git diff $BASE_BRANCH", 'echo "${BASE_BRANCH}"', "echo '$BASE_BRANCH'"):
        assert bash(text).references == (Variable("BASE_BRANCH"),)
    assert bash("echo ${BASE_BRANCH:-main}").references == ()


def test_plain_text_loads_without_the_parser():
    code = """
import sys
from engine.language.programs import bash, inline_script
bash('make test > "$ARTIFACTS_DIR/log"'), inline_script("print(1)", "uv", [])
print("tree_sitter" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


@pytest.mark.parametrize("value", ["a\nb", BIG], ids=["small", "large"])
@pytest.mark.parametrize("padding", [0, 200_000])
def test_errors_name_the_authors_line(folder, value, padding):
    text = f"cat >/dev/null <<'E'\n$a.output\nE\n#{'x' * padding}\nmissing-command"
    assert b"line 5: missing-command" in folder.start(bash(text), value).stderr


def test_fifty_megabytes_pass_by_file_and_leave_exec_working(folder):
    data = (bytes(range(1, 256)) * 200_000)[:50_000_000] + b"\n\n"
    value = folder.large(data)
    tracemalloc.start()
    done = folder.start(bash("set -a; printf %s $a.output > copy; env true"), value)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert done.returncode == 0
    assert peak < 5_000_000
    assert (folder.path / "copy").read_bytes() == data


def test_many_values_stay_within_the_total_limit(folder):
    env = {f"INPUTS_V{n}": "x" * 100_000 for n in range(40)} | {"SMALL": folder.large(b"s")}
    text = "".join(f'printf %s $n{n}.output "$INPUTS_V{n}" | wc -c\n' for n in range(40))
    output = folder.run(bash(text + "printenv SMALL"), "y" * 100_000, env)
    assert output.split() == ["200000"] * 40 + ["s"]


def test_a_nul_byte_fails_bash_clearly(folder):
    with pytest.raises(BadValue, match=r"\$a\.output holds a NUL byte"):
        folder.run(bash("echo $a.output"), "a\0b")
    done = folder.start(bash("echo $a.output"), folder.large(b"a\0b"))
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"$a.output holds a NUL byte" in done.stderr


STRINGS = {
    "bun": [
        ('"é @\\t@"', "é @\t@"),
        ("'@'.concat('!')", "@!"),
        ("`$@ ${'@'}`", "$@ @"),
        ("String.raw`\\n@`", "\\n@"),
        ("Object.keys({'k@': 1})[0]", "k@"),
        ("'$STATE_DIR/x' /* @ */", "@/x"),
    ],
    "uv": [
        ('"é {@}\\t@"', "é {@}\t@"),
        ("'''a\n'@' '''", "a\n'@' "),
        ('r"\\n{@"', "\\n{@"),
        ("f'{1 + 1}{{@}}'", "2{@}"),
        ("f\"{'@'}\"", "@"),
        ("u'\\N{BULLET}@' '{}' f'{2}'", "•@{}2"),
        ("'$STATE_DIR/x' # @\n", "@/x"),
    ],
}
PRINT = {"bun": "console.log(JSON.stringify([%s]))", "uv": "import json; print(json.dumps([%s]))"}
RUNTIMES = pytest.mark.parametrize("runtime", ["bun", "uv"])


def evaluated(runtime, expressions, value, staged=False):
    program = script(runtime, PRINT[runtime] % spelled(", ".join(expressions)))
    return json.loads(run(program, value, staged))


@RUNTIMES
@settings(max_examples=20)
@given(value=TEXTS, staged=st.booleans())
@example(value=NASTY, staged=False)
@example(value="\ufeff\0" + BIG, staged=False)
@example(value="\ufeff", staged=False)
def test_script_strings_hold_the_exact_text(runtime, value, staged):
    found = evaluated(runtime, [code for code, _ in STRINGS[runtime]], value, staged)
    assert found == [expected.replace("@", value) for _, expected in STRINGS[runtime]]


@RUNTIMES
@pytest.mark.parametrize("value", [{"a": [True, None, NASTY]}, 7, None, NASTY, "", "NaN"], ids=type)
def test_a_bare_reference_is_parsed_json_or_else_text(runtime, value):
    assert evaluated(runtime, ["@"], text_of(value)) == [value]


@pytest.mark.parametrize(
    ("runtime", "code"),
    [
        ("bun", ["JSON.parse(`@`).k", "JSON.parse(String.raw`@`).k", "@.f.k", "@.f.k.slice(0)"]),
        ("uv", ["json.loads('''@''')['k']", "@.f.k", "@.f.get('k')", "f'{@.f.k}'"]),
    ],
)
def test_json_in_strings_and_members_of_fields(runtime, code):
    assert evaluated(runtime, code, json.dumps({"k": NASTY})) == [NASTY] * 4


@pytest.mark.parametrize(
    ("runtime", "text"),
    [
        ("bun", "/^@$/.test('x')"),
        ("bun", "eval(@)"),
        ("bun", "new Function('x', `return @`)"),
        ("bun", "import x from './@'"),
        ("uv", "eval('1 + @')"),
        ("uv", "exec(f'''@'''.strip())"),
        ("uv", "b'@'"),
    ],
)
def test_a_value_may_not_become_script_code(runtime, text):
    with pytest.raises(UnsafeReference) as caught:
        inline_script(spelled(text), runtime, [])
    assert caught.value.offset == text.index("@")


def test_script_comments_and_environment_variables_are_left_alone():
    assert inline_script("// $a.output\n'$ARGUMENTS \\$b.output'", "bun", []).references == ()
    assert inline_script("# $a.output\n'$ARGUMENTS'", "uv", []).references == ()


def test_python_keeps_its_first_line_and_its_line_numbers(folder):
    program = script("uv", "from __future__ import annotations\nx = $a.output\n1 / 0")
    assert b'"<string>", line 3' in folder.start(program, "a\nb").stderr


READERS = {
    "bun": """import {execSync} from 'child_process'; import {one} from './near.ts';
execSync('true'); process.stdout.write(process.env.INPUTS_X + one)""",
    "uv": """import os, subprocess, near
subprocess.run('true', check=True); print(os.environ['INPUTS_X'] + near.one, end='')""",
}


def write_neighbours(path):
    path.mkdir(exist_ok=True)
    (path / "near.ts").write_text("export const one = '1'")
    (path / "near.py").write_text("one = '1'")


@pytest.mark.parametrize("value", [NASTY, BIG], ids=["small", "large"])
@pytest.mark.parametrize(
    ("runtime", "key", "header"),
    [
        ("bun", "s.ts", "if ('$a.output'.length !== 9) throw 1\n"),
        ("uv", "s.py", "assert len('$a.output') == 9 and __name__ == '__main__'\n"),
        ("uv", "s.py", "# /// script\n# dependencies = []\n# ///\n"),
    ],
)
def test_named_scripts_get_their_environment(folder, runtime, key, header, value):
    need(runtime)
    write_neighbours(Path(folder.sources))
    Path(folder.sources, key).write_text(header + READERS[runtime])
    done = folder.start(named_script(key, []), env={"INPUTS_X": value})
    assert done.stdout.decode() == value + "1"


@RUNTIMES
def test_a_very_long_script_runs_from_the_working_directory(folder, runtime):
    write_neighbours(folder.path)
    program = script(runtime, f"{READERS[runtime]}\n'{'x' * 200_000}$a.output'")
    assert folder.run(program, env={"INPUTS_X": BIG}) == BIG + "1"


def test_uv_leaves_the_repositorys_project_alone(folder):
    (folder.path / ".python-version").write_text("3.99")
    (folder.path / "pyproject.toml").write_text(
        '[project]\nname="x"\nversion="1"\ndependencies=["y"]'
    )
    assert folder.run(script("uv", "print(1)")) == "1\n"
    assert not (folder.path / ".venv").exists()
    assert "--with=a>1" in inline_script("1", "uv", ["a>1"]).invocation(str, {}, folder).argv
