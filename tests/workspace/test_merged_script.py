"""The `conflicts` check of `resolve-conflicts`."""

from pathlib import Path

import pytest

import workflows
from engine.workspace.mirror import Remote
from tests.workspace.conftest import attempt, commit, git, sh

pytestmark = pytest.mark.anyio

SCRIPTS = Path(workflows.__file__).parent / "scripts"
LINES = "".join(f"{n}\n" for n in range(1, 31))
RESOLVE = "sed -i '/^<<<<<<</,/^>>>>>>>/c both' n; git add n"
BASE, PULL = "the base branch's change", "the pull request's change"


def edited(text, **lines):
    for name, new in lines.items():
        text = text.replace(f"\n{name[1:]}\n", f"\n{new}\n")
    return text


@pytest.fixture
async def check(make, origin, mirror):
    commit(origin, {"n": LINES, "clean": LINES})
    git(origin, "branch", "feature")
    (origin / "n").chmod(0o755)
    base = edited(LINES, _2="theirs", _10="10\nfix", _20="20\ntwice").replace("\n25\n", "\n")
    theirs = commit(origin, {"n": base, "clean": edited(LINES, _5="five")})
    git(origin, "checkout", "-q", "feature")
    pull = edited(LINES, _2="ours", _15="feature", _28="28\ntwice")
    ours = commit(origin, {"n": pull, "clean": edited(LINES, _20="twenty"), "added": "work\n"})
    late = commit(origin, {"added": "", "n": pull.replace("feature", "15")})
    for ref in ("refs/heads/main", "refs/heads/feature"):
        await mirror.fetch(Remote(str(origin)), ref)
    workspace = await make(base=ours)
    await workspace.copy_in({".scripts": SCRIPTS})
    await sh(workspace, "git -c merge.conflictStyle=diff3 merge origin/main || true")

    async def check(command, pushed=False):
        await sh(workspace, command)
        if pushed:
            assert await workspace.merge(late) == []
        done = await attempt(workspace, f"bash .scripts/merged.sh {ours} {theirs}")
        return done.exit.code, done.output.decode()

    return check


@pytest.mark.parametrize(
    "more",
    [
        "true",
        "git commit -qm Merge",
        "sed -i 's/fix/adapted/; s/feature/renamed/' n",
        "sed -i '/fix/d; $a fix' n",
        "sed -i '0,/twice/{/twice/d}' n",
        "git mv added moved",
    ],
)
async def test_a_clean_change_may_be_adapted_moved_or_dropped_as_a_duplicate(check, more):
    assert await check(f"{RESOLVE}; {more}") == (0, "")


async def test_a_person_may_undo_the_pull_requests_work_meanwhile(check):
    assert await check(RESOLVE, pushed=True) == (0, "")


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("git checkout --ours n; git add n", f"n: {BASE}"),
        ("git checkout --theirs n; git add n", f"n: {PULL}"),
        ("git rm -qf n", f"n: {PULL}"),
        ("git merge --abort", "The merge was aborted"),
        ("git reset -q --hard origin/main", f"added: {PULL}"),
        (f"{RESOLVE}; sed -i '/^24$/a 25' n", f"n: {BASE}"),
        (f"{RESOLVE}; chmod -x n", "the file's mode"),
        (f"{RESOLVE}; sed -i 's/five/5/; $a more' clean", f"clean: {BASE}"),
        (f"{RESOLVE}; rm clean", f"clean: {PULL}"),
    ],
)
async def test_losing_either_sides_work_fails(check, command, complaint):
    code, said = await check(command)
    assert code == 1 and complaint in said
