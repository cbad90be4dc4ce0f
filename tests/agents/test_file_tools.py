import base64

import pytest

pytestmark = pytest.mark.anyio


async def test_read_numbers_lines_and_pages(agent):
    await agent.put("long", b"".join(b"line %d\n" % n for n in range(1, 2501)))
    first = (await agent.use("Read", file_path="long")).text
    assert first.startswith("1\tline 1\n2\tline 2\n")
    assert first.endswith("2000\tline 2000\n[Lines 1-2000 of 2500. Go on with offset 2001.]")
    path = f"{agent.sandbox.places.worktree}/long"
    assert (await agent.use("Read", file_path=path, offset=2500)).text == "2500\tline 2500"
    assert "has 2500 lines" in (await agent.use("Read", file_path=path, offset=2501)).text


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "1\ta\n2\tb"),
        (b"caf\xe9\x0cx", "1\tcaf\ufffd\x0cx"),
        (b"", "(the file is empty)"),
        (b"\0\1\2", "f is a binary file of 3 bytes."),
        (b"x" * 5000, f"1\t{'x' * 2000} [line cut: it has 5,000 characters]"),
    ],
    ids=["crlf", "latin-1", "empty", "binary", "long line"],
)
async def test_read_copes_with_any_content(agent, data, shown):
    await agent.put("f", data)
    assert (await agent.use("Read", file_path="f")).text == shown


async def test_read_shows_an_image(agent):
    png = b"\x89PNG\r\n\x1a\n" + bytes(20)
    await agent.put("shot", png)
    await agent.use("Read", file_path="shot")
    source = agent.sent.body["messages"][-1]["content"][0]["content"][1]["source"]
    assert (source["media_type"], base64.b64decode(source["data"])) == ("image/png", png)


async def test_read_says_why_it_cannot(agent):
    await agent.sh("mkdir folder; mkfifo pipe; truncate -s 11M huge")
    causes = {
        "gone": "not exist",
        "folder": "folder",
        "pipe": "pipe",
        "huge": "larger",
        "\0": "Bad",
    }
    for path, cause in causes.items():
        result = await agent.use("Read", file_path=path)
        assert result.failed and cause in result.text


async def test_file_tools_do_not_reach_the_host(agent, tmp_path_factory):
    secret = tmp_path_factory.mktemp("host") / "secret"
    secret.write_text("hidden")
    await agent.sh(f"ln -s {secret} link")
    for path in ("link", str(secret)):
        assert (await agent.use("Read", file_path=path)).failed
        assert (await agent.use("Grep", pattern="hidden", path=path)).failed
        await agent.use("Write", file_path=path, content="changed")
    assert secret.read_text() == "hidden"


async def test_write_makes_folders_and_keeps_line_ends_and_mode(agent):
    await agent.use("Write", file_path="a/b/c", content="é\n")
    assert await agent.get("a/b/c") == "é\n".encode()
    await agent.sh(r"printf 'old\r\n' > run; chmod +x run")
    await agent.use("Write", file_path="run", content="new\nlines\n")
    assert await agent.sh("test -x run; cat run") == "new\r\nlines\r\n"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc\n", "b\n", "x\ny\n", b"a\nx\ny\nc\n"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\n"),
        (b"a\r\nb\r\nc\r\n", "\nb", "", b"a\r\nc\r\n"),
        (b"a\r\nb\nc\nd\n", "b\nc", "x\ny", b"a\r\nx\ny\nd\n"),
        (b"\xef\xbb\xbfa \xe9\xff", "a", "é", b"\xef\xbb\xbf\xc3\xa9 \xe9\xff"),
        (b"f(.*)", "(.*)", r"\1 $& \g<0>", rb"f\1 $& \g<0>"),
    ],
)
async def test_edit_changes_only_what_it_is_asked_to(agent, before, old, new, after):
    await agent.put("f", before)
    assert not (await agent.use("Edit", file_path="f", old_string=old, new_string=new)).failed
    assert await agent.get("f") == after


async def test_edit_replaces_all_and_shows_the_result(agent):
    await agent.put("f", b"a\nx\nx\n")
    result = await agent.use(
        "Edit", file_path="f", old_string="x", new_string="y", replace_all=True
    )
    assert result.text.startswith("Replaced 2 occurrences")
    assert result.text.endswith("1\ta\n2\ty\n3\ty")


@pytest.mark.parametrize(
    ("old", "help"),
    [
        ("total", "2 times, first at line 1 and last at line 2"),
        ("def total():\n    return total", "2\t\treturn total"),
        ("def totals( ):", "1\tdef total():"),
        ("1\tdef total():", "line numbers"),
        ("caf\ufffd", "not UTF-8"),
        ("zzzzzz", "Read the file again"),
        ("", "use Write"),
        ("new", "the same"),
    ],
)
async def test_a_failed_edit_says_what_to_do_and_changes_nothing(agent, old, help):
    before = b"def total():\n\treturn total\n# caf\xe9\n"
    await agent.put("f", before)
    result = await agent.use("Edit", file_path="f", old_string=old, new_string="new")
    assert result.failed and help in result.text
    assert await agent.get("f") == before


@pytest.fixture
async def tree(agent):
    await agent.sh(r"""
        mkdir -p src/deep deps/lib
        printf 'deps/\n*.log\n' > .gitignore
        printf 'one\nneedle = 1\r\nthree\n' > src/a.py
        echo NEEDLE > src/deep/b.ts; echo needle > '-odd name.py'; printf 'needle\0' > blob
        echo needle | tee deps/lib/c.py out.log kept.log gone.py
        git add -f kept.log gone.py; rm gone.py
    """)


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ({"pattern": "**/*.py"}, ["-odd name.py", "src/a.py"]),
        ({"pattern": "*.py"}, ["-odd name.py"]),
        ({"pattern": "./src/**/*.{py,ts}"}, ["src/a.py", "src/deep/b.ts"]),
        ({"pattern": "**", "path": "src/deep"}, ["src/deep/b.ts"]),
        ({"pattern": "*.log"}, ["kept.log"]),
        ({"pattern": "deps/**/*.py"}, ["deps/lib/c.py"]),
        ({"pattern": "*.ts"}, ["No files match. Only `**/` reaches into subfolders."]),
    ],
)
async def test_glob(agent, tree, given, found):
    assert (await agent.use("Glob", **given)).text.split("\n") == found


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ({}, ["-odd name.py:1:needle", "kept.log:1:needle", "src/a.py:2:needle = 1"]),
        ({"pattern": r"\w+ = \d"}, ["src/a.py:2:needle = 1"]),
        ({"glob": "*.ts", "ignore_case": True}, ["src/deep/b.ts:1:NEEDLE"]),
        ({"path": "deps", "output_mode": "files_with_matches"}, ["deps/lib/c.py"]),
        ({"path": "src", "output_mode": "count"}, ["src/a.py:1"]),
        (
            {"path": "src/a.py", "context": 1},
            ["src/a.py-1-one", "src/a.py:2:needle = 1", "src/a.py-3-three"],
        ),
        ({"pattern": "--$(touch x)", "path": "src"}, ["No matches in 2 files."]),
    ],
)
async def test_grep(agent, tree, given, found):
    assert (await agent.use("Grep", **{"pattern": "needle", **given})).text.split("\n") == found


async def test_search_works_outside_the_repository_and_bounds_its_output(agent):
    folder = agent.sandbox.places.artifacts
    await agent.sh(f"cd {folder}; for n in $(seq 300); do echo hit > $n.md; done")
    for result in (
        await agent.use("Glob", pattern=f"{folder}/*.md"),
        await agent.use("Grep", pattern="hit", path=folder),
    ):
        assert result.text.startswith(f"{folder}/1.md")
        assert "The first 200 of at least 300" in result.text


async def test_a_bad_search_says_why(agent):
    assert "parenthesis" in (await agent.use("Grep", pattern="f(")).text
    assert "nowhere does not exist" in (await agent.use("Grep", pattern="x", path="nowhere")).text
    assert "alternatives" in (await agent.use("Glob", pattern="{a,b}" * 40)).text
