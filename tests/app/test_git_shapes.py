import pytest

from tests.app.publishing import OPEN, PUSH, bash, changed, flow, persons_pull

NAMES = ["füße/日本語", "a#1%2Fb&c+d", "-x/--force", "$(touch`x`);'\"<|>", "@"]
SHAPES = r"""printf '\0\377\r\n' > a.dat; printf 'one\r\n' > crlf; printf '\351' > latin; : > empty
printf 'é\n' > 'sp ace "é"'; cp latin run; chmod +x run old-mode; ln -s ../nowhere link
rm gone was-file; mkdir was-file; echo in > was-file/a; rm -r was-folder; echo out > was-folder"""
BEFORE = {"old-mode": "m", "gone": "g", "was-file": "f", "was-folder/a": "a"}


def assert_shapes(repo, ref):
    modes = repo.git.modes(ref)
    assert [modes[name] for name in ("run", "old-mode", "link")] == ["100755", "100755", "120000"]
    names = ("a.dat", "crlf", "latin", "empty", 'sp ace "é"', "link", "was-file/a", "was-folder")
    assert [repo.file(ref, name) for name in (*names, "gone")] == [
        *(b"\0\xff\r\n", b"one\r\n", b"\xe9", b"", "é\n".encode(), b"../nowhere"),
        *(b"in\n", b"out\n", None),
    ]


@pytest.fixture(params=["plain", "signed"])
def start(request, app):
    def start(thread=None):
        app.repo.requires_signatures = request.param == "signed"
        app.say("/archon flow", thread)

    return start


def add_submodule(repo):
    """Gives the commit that `lib` points to."""
    modules = '[submodule "lib"]\npath = lib\nurl = ../lib.git\n'
    config = "worktree: {initSubmodules: false}"
    parent = repo.commit({".gitmodules": modules, ".archon/config.yaml": config})
    stream = "commit refs/heads/main\ncommitter A <a@example.invalid> 1 +0000\ndata 0\n"
    stream += f"from {parent}\nM 160000 {'1' * 40} lib\n"
    repo.git.run("fast-import", "--quiet", stdin=stream.encode())
    return "1" * 40


def test_bytes_modes_links_and_submodules_arrive_as_they_are(app, start):
    flow(app, bash(SHAPES), files=BEFORE)
    pinned = add_submodule(app.repo)

    start()

    [pull] = app.repo.pulls
    assert_shapes(app.repo, pull.head_sha)
    assert app.repo.git.text("rev-parse", f"{pull.head_sha}:lib") == pinned


def test_a_submodule_can_be_moved(app, start):
    flow(app, bash(f"git update-index --cacheinfo 160000,{'2' * 40},lib; git commit -qm Bump"))
    add_submodule(app.repo)

    start()

    assert app.repo.git.text("rev-parse", f"{app.repo.pulls[0].head_sha}:lib") == "2" * 40


def test_files_inside_a_submodule_are_reported_not_pushed(app):
    flow(app, bash("touch lib/inner new"))
    add_submodule(app.repo)

    app.say("/archon flow")

    assert changed(app, app.repo.pulls[0].head_sha) == ["new"]
    assert "cannot be committed" in app.status_comment


@pytest.mark.parametrize("name", NAMES)
def test_a_pull_requests_branch_can_have_any_name(app, start, name):
    ready = "{id: ready, depends_on: [push], github: {action: ready_for_review}}"
    flow(app, bash("touch new") + "  evidence: [head]", PUSH, ready)
    pull = persons_pull(app, branch=name)

    start(pull)

    assert app.statuses == ["completed"] and "new" in app.repo.paths(pull.head_sha)


@pytest.mark.parametrize("name", NAMES[:4])
def test_the_base_branch_can_have_any_name(app, name):
    config = "worktree:\n  baseBranch: '{}'".format(name.replace("'", "''"))
    flow(app, bash('printf %s "$BASE_BRANCH" > base'), OPEN, config=config)
    app.repo.commit({"theirs": "x"}, branch=name)

    app.say("/archon flow")

    [pull] = app.repo.pulls
    assert (pull.base_ref, app.repo.file(pull.head_sha, "base")) == (name, name.encode())


def test_a_branch_named_archon_is_in_the_way_until_it_is_renamed(app):
    flow(app, bash("touch new"))
    app.repo.commit({"theirs": "x"}, branch="archon")
    app.say("/archon flow")
    assert app.statuses == ["blocked"] and "refs/heads/archon" in app.replies()[-1]
    app.repo.git.run("branch", "-m", "archon", "other")

    app.say("/archon retry")

    assert (app.statuses, len(app.repo.pulls)) == (["completed"], 1)


def test_a_file_name_that_is_not_utf8_is_pushed(app):
    flow(app, bash(r"touch $'caf\351'"))

    app.say("/archon flow")

    assert b"caf\xe9" in app.repo.git.run("ls-tree", "-z", app.repo.pulls[0].head_sha)


def test_an_empty_repository_is_refused(app):
    app.open_issue()
    app.repo.git.run("update-ref", "-d", "refs/heads/main")

    app.say("/archon implement")

    assert app.statuses == [] and "no commit on `main`" in app.replies()[-1]
