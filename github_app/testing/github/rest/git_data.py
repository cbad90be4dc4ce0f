"""Git's objects and refs, made through the API."""

import base64
import re
import secrets
from collections.abc import Iterator
from datetime import datetime
from tempfile import TemporaryDirectory

from github_app.testing.github import commit_shapes, push_rules
from github_app.testing.github.auth import BOT_LOGIN
from github_app.testing.github.errors import Json, Refusal, Violation, found
from github_app.testing.github.rest.routing import Call, Reply, route

_READ = "contents=read"
_WRITE = "contents=write"
_KINDS = {"040000": "tree", "160000": "commit"}
_BOT = {"name": BOT_LOGIN, "email": f"{BOT_LOGIN}@example.invalid"}
_GITHUB = {"name": "GitHub", "email": "noreply@example.invalid"}


@route("POST {repo}/git/blobs", _WRITE, "ReposOwnerRepoGitBlobsPostBody")
def create_blob(call: Call) -> Reply:
    if not call.repo.branches():
        raise Refusal(409, "Git Repository is empty.")
    content, encoding = call.body["content"], call.body.get("encoding", "utf-8")
    if encoding not in ("utf-8", "base64"):
        raise Violation(422, "encoding must be 'utf-8' or 'base64'")
    raw = base64.b64decode(content) if encoding == "base64" else content.encode()
    return Reply(commit_shapes.pointer(call.repo, "blob", call.repo.git.store("blob", raw)), 201)


@route("POST {repo}/git/trees", _WRITE, "ReposOwnerRepoGitTreesPostBody")
def create_tree(call: Call) -> Reply:
    git, body = call.repo.git, call.body
    if not body["tree"]:
        raise Violation(422, "Invalid tree info")
    files = {}
    if "base_tree" in body:
        if not git.resolve(body["base_tree"], "tree"):
            raise Refusal(422, "base_tree is not a valid tree oid")
        files = dict(_listing(call, body["base_tree"], "-r"))
    for entry in body["tree"]:
        _apply(call, entry, files)
    rows = "".join(f"{about}\t{path}\0" for path, about in files.items()).encode()
    with TemporaryDirectory() as directory:
        index = {"GIT_INDEX_FILE": f"{directory}/index"}
        git.run("update-index", "-z", "--index-info", stdin=rows, env=index)
        sha = git.run("write-tree", env=index).decode().strip()
    entries = [
        {"path": path, **dict(zip(("mode", "type", "sha"), about.split(), strict=True))}
        for path, about in _listing(call, sha)
    ]
    tree = commit_shapes.pointer(call.repo, "tree", sha)
    return Reply({**tree, "tree": entries, "truncated": False}, 201)


@route("POST {repo}/git/commits", _WRITE, "ReposOwnerRepoGitCommitsPostBody")
def create_commit(call: Call) -> Reply:
    """GitHub signs a commit that names nobody, so its SHA cannot be foreseen."""
    body, repo = call.body, call.repo
    tree = _object(call, body["tree"], "tree")
    parents = [_object(call, parent, "commit") for parent in body.get("parents", [])]
    signed = not body.keys() & {"author", "committer", "signature"}
    author = body.get("author", _BOT)
    committer = _GITHUB if signed else author | body.get("committer", {})
    people = f"author {_person(call, author)}\ncommitter {_person(call, committer)}"
    if signed:
        armour = "-----{} PGP SIGNATURE-----".format
        people += f"\ngpgsig {armour('BEGIN')}\n \n {secrets.token_hex()}\n {armour('END')}"
    sha = repo.git.store_commit(tree, parents, people, body["message"])
    if signed:
        repo.verified.add(sha)
    return Reply(commit_shapes.commit(repo, sha), 201)


@route("GET {repo}/git/commits/{sha}", _READ)
def get_commit(call: Call) -> Reply:
    sha = call.parts["sha"]
    if call.repo.git.resolve(sha) != sha:
        raise Refusal(404, "Not Found")
    return Reply(commit_shapes.commit(call.repo, sha))


@route("GET {repo}/git/ref/{ref}", _READ)
def get_ref(call: Call) -> Reply:
    name = call.parts["ref"]
    sha = found(sha for ref, sha in call.repo.git.refs("refs/").items() if ref == name)
    return Reply(commit_shapes.ref(call.repo, f"refs/{name}", sha))


@route("POST {repo}/git/refs", _WRITE, "ReposOwnerRepoGitRefsPostBody")
def create_ref(call: Call) -> Reply:
    ref = call.body["ref"]
    if not re.fullmatch("refs/.+/.+", ref):
        raise Violation(422, "Reference name must start with 'refs/' and have two slashes")
    if call.repo.git.resolve(ref):
        raise Refusal(422, "Reference already exists")
    return Reply(_move(call, ref, _object(call, call.body["sha"], "commit")), 201)


@route("PATCH {repo}/git/refs/{ref}", _WRITE, "ReposOwnerRepoGitRefsRefPatchBody")
def update_ref(call: Call) -> Reply:
    ref, sha = _existing_ref(call), _object(call, call.body["sha"], "commit")
    if not call.body.get("force") and not call.repo.git.contains(sha, ref):
        raise Refusal(422, "Update is not a fast forward")
    return Reply(_move(call, ref, sha))


def _existing_ref(call: Call) -> str:
    if call.parts["ref"] not in call.repo.git.refs("refs/"):
        raise Refusal(422, "Reference does not exist")
    return f"refs/{call.parts['ref']}"


def _move(call: Call, ref: str, sha: str) -> Json:
    if ref.startswith("refs/pull/"):
        raise Violation(422, "refs/pull/* is read-only.")
    push_rules.check(call.repo, call.grant, ref, sha)
    if call.repo.git.attempt("update-ref", ref, sha).returncode:
        raise Refusal(422, "Reference update failed")
    call.repo.pushed()
    return commit_shapes.ref(call.repo, ref, sha)


def _object(call: Call, sha: str, kind: str) -> str:
    if call.repo.git.resolve(sha, kind) != sha:
        raise Refusal(422, f"{sha} is not a valid {kind}")
    return sha


def _listing(call: Call, tree: str, *options: str) -> Iterator[tuple[str, str]]:
    """Each path, with its mode, type and SHA."""
    for row in call.repo.git.text("ls-tree", "-z", *options, tree).split("\0")[:-1]:
        about, _, path = row.partition("\t")
        yield path, about


def _apply(call: Call, entry: Json, files: dict[str, str]) -> None:
    if not entry.keys() >= {"path", "mode"} or ("sha" in entry) == ("content" in entry):
        raise Violation(422, "A tree entry needs a path, a mode, and either sha or content")
    path, mode = entry["path"], entry["mode"]
    kind = _KINDS.get(mode, "blob")
    if entry.get("type", kind) != kind:
        raise Violation(422, f"A tree entry of mode {mode} must have the type {kind}")
    replaced = [name for name in files if name == path or name.startswith(f"{path}/")]
    for name in replaced:
        del files[name]
    if "content" in entry:
        files[path] = f"{mode} blob {call.repo.git.store('blob', entry['content'].encode())}"
    elif (sha := entry["sha"]) is None:
        if not replaced:
            raise Refusal(422, "GitRPC::BadObjectState")
    elif kind == "tree":
        inside = _listing(call, _object(call, sha, kind), "-r")
        files.update((f"{path}/{name}", about) for name, about in inside)
    else:
        files[path] = f"{mode} {kind} {sha if kind == 'commit' else _object(call, sha, kind)}"


def _person(call: Call, person: Json) -> str:
    date = person.get("date")
    moment = datetime.fromisoformat(date).timestamp() if date else call.site.clock.now()
    return f"{person['name']} <{person['email']}> {int(moment)} +0000"
