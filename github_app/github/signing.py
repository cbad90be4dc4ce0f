"""Commits that GitHub signs: those made through its git data API, with no author given."""

import asyncio
import base64
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from engine.retries import retrying
from engine.workspace import changes
from engine.workspace.changes import ABSENT, SUBMODULE, Change
from engine.workspace.mirror import Mirror, PushRefused
from github_app.github.client import GitHubError
from github_app.github.repository import Object, Repository

MAX_FILES = 1000
MAX_BYTES = 25 << 20
MAX_UPLOADS = 100  # each is a request, and GitHub allows 500 creations an hour

_INLINE_BYTES = 100_000
_ENTRIES_A_REQUEST = 100


async def is_required(repository: Repository, branches: Iterable[str]) -> bool:
    return any(await asyncio.gather(*(_has_rule(repository, branch) for branch in branches)))


async def commit(
    repository: Repository, mirror: Mirror, tree: str, parents: Sequence[str], message: str
) -> str:
    """A signed commit of exactly `tree`, on no branch yet. Making it twice does no harm."""
    made = await mirror.tree_of(parents[0])
    entries = await _entries(repository, mirror, tree, parents)
    for start in range(0, len(entries), _ENTRIES_A_REQUEST):
        some = entries[start : start + _ENTRIES_A_REQUEST]
        made = (await _create(repository, "trees", base_tree=made, tree=some))["sha"]
    if made != tree:
        raise PushRefused(f"GitHub built the tree {made} from the files of {tree}, so they differ.")
    signed = await _create(repository, "commits", message=message, tree=tree, parents=parents)
    if not signed["verification"]["verified"]:
        raise PushRefused(
            "This branch needs signed commits, and GitHub did not sign the App's "
            f"({signed['verification']['reason']}). On Enterprise Server, an administrator can "
            "turn on web commit signing."
        )
    return str(signed["sha"])


async def move(repository: Repository, branch: str, commit: str, *, exists: bool) -> None:
    """Create the branch or fast-forward it."""
    if exists:
        await repository.call("PATCH", f"git/refs/heads/{quote(branch)}", sha=commit, force=False)
    else:
        await repository.call("POST", "git/refs", ref=f"refs/heads/{branch}", sha=commit)


async def _has_rule(repository: Repository, branch: str) -> bool:
    try:
        rules = [rule async for rule in repository.pages(f"rules/branches/{quote(branch)}")]
    except GitHubError as error:
        if error.status in (403, 404):  # a plan or a server without rulesets
            return False
        raise
    return any(rule["type"] == "required_signatures" for rule in rules)


async def _entries(
    repository: Repository, mirror: Mirror, tree: str, parents: Sequence[str]
) -> list[Object]:
    """What turns the first parent's files into `tree`, with the new blobs sent or inline."""
    changed = await changes.between(mirror, parents[0], tree)
    if odd := next((each for each in changed if not _is_text(each.path)), None):
        raise PushRefused(f"GitHub's API cannot sign a commit of {odd}: the name is not UTF-8.")
    blobs = await _new_blobs(mirror, changed, parents)
    texts = {name: text for name, data in blobs.items() if (text := _inline(data))}
    _require_within(len(blobs) - len(texts), MAX_UPLOADS, "new binary or large files")
    for name in blobs.keys() - texts.keys():
        content = base64.b64encode(blobs[name]).decode()
        await _create(repository, "blobs", content=content, encoding="base64")
    # Deletions come first, since a file can take the place of a folder.
    changed.sort(key=lambda change: change.new.mode != ABSENT)
    return [_entry(change, texts.get(change.new.id)) for change in changed]


async def _new_blobs(
    mirror: Mirror, changed: list[Change], parents: Sequence[str]
) -> dict[str, bytes]:
    """The content that GitHub does not have from a parent."""
    names = {each.new.id for each in changed if each.new.mode not in (ABSENT, SUBMODULE)}
    names -= {each.old.id for each in changed}
    for merged in parents[1:]:
        names -= {each.new.id for each in await changes.between(mirror, parents[0], merged)}
    _require_within(len(names), MAX_FILES, "new or edited files")
    request = "".join(f"{name}\n" for name in names).encode()
    listed = await mirror.git("cat-file", "--batch-check=%(objectsize)", stdin=request)
    sizes = [int(size) for size in listed.line().split()]
    _require_within(sum(sizes), MAX_BYTES, "bytes of new content")
    data = (await mirror.git("cat-file", "--batch=", stdin=request)).checked()
    blobs, start = {}, 1  # each comes after an empty header line, and before a newline
    for name, size in zip(names, sizes, strict=True):
        blobs[name] = data[start : start + size]
        start += size + 2
    return blobs


def _entry(change: Change, text: str | None) -> Object:
    deleted = change.new.mode == ABSENT
    mode = change.old.mode if deleted else change.new.mode
    entry = {"path": change.path, "mode": mode, "type": "commit" if mode == SUBMODULE else "blob"}
    return {**entry, **({"content": text} if text else {"sha": None if deleted else change.new.id})}


def _inline(data: bytes) -> str | None:
    """Text that JSON carries unchanged needs no request of its own."""
    if len(data) > _INLINE_BYTES or b"\0" in data or b"\r" in data:
        return None
    text = data.decode(errors="surrogateescape")
    return text if _is_text(text) else None


def _is_text(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


def _require_within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise PushRefused(
            f"This branch needs signed commits, which can hold at most {limit:,} {what}; this one "
            f"has {amount:,}. Apply the run's patch by hand."
        )


async def _create(repository: Repository, kind: str, **fields: Any) -> Object:
    return await retrying(lambda: repository.call("POST", f"git/{kind}", **fields))
