"""A repository, and what people do to it."""

from pathlib import Path

from github_app.testing.github import shapes
from github_app.testing.github.auth import BOT_LOGIN, INSTALLATION_ID
from github_app.testing.github.bare import BareRepository, Files
from github_app.testing.github.errors import Json, Refusal, invalid
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import CheckRun
from github_app.testing.github.site import Site
from github_app.testing.github.webhooks import Delivery

PERMISSION_OF_ROLE = {
    "read": "read",
    "triage": "read",
    "write": "write",
    "maintain": "write",
    "admin": "admin",
}


class Repository:
    """Set `supports_drafts` to False for a plan that has no draft pull requests."""

    def __init__(self, site: Site, full_name: str, git_dir: Path, default_branch: str) -> None:
        self.site = site
        self.id = site.next_id()
        self.node_id = f"R_{self.id}"
        self.full_name = full_name
        self.owner, self.name = full_name.split("/")
        self.url = f"{site.url}/repos/{full_name}"
        self.html_url = f"{site.url}/{full_name}"
        self.clone_url = f"{self.html_url}.git"
        self.default_branch = default_branch
        self.git_dir = git_dir
        self.git = BareRepository(git_dir, default_branch)
        self.supports_drafts = True
        self.roles = {"maintainer": "write"}
        self.issues: list[Issue] = []
        self.pulls: list[Pull] = []
        self.check_runs: list[CheckRun] = []
        site.account(self.owner).type = "Organization"

    @property
    def threads(self) -> list[Issue]:
        """Issues and pull requests, which share their numbers."""
        return sorted([*self.issues, *self.pulls], key=lambda thread: thread.number)

    def grant(self, login: str, role: str) -> None:
        if role not in PERMISSION_OF_ROLE:
            raise ValueError(f"Unknown role {role!r}; use one of {', '.join(PERMISSION_OF_ROLE)}.")
        self.site.account(login)
        self.roles[login.lower()] = role

    def branches(self) -> list[str]:
        return list(self.git.refs("refs/heads/"))

    def head(self, branch: str | None = None) -> str:
        return self.git.refs("refs/heads/")[branch or self.default_branch]

    def paths(self, ref: str) -> list[str]:
        return list(self.git.modes(ref))

    def file(self, ref: str, path: str) -> bytes | None:
        if path not in self.git.modes(ref):
            return None
        return self.git.run("cat-file", "blob", f"{ref}:{path}")

    def commit(
        self,
        files: Files,
        branch: str | None = None,
        message: str = "Change files",
        user: str = "maintainer",
    ) -> str:
        """Push one commit; None deletes a file. A new branch starts from the default branch."""
        branch = branch or self.default_branch
        with self.site.change():
            heads = self.git.refs("refs/heads/")
            parent = heads.get(branch) or heads.get(self.default_branch)
            self.git.commit(branch, parent, files, message, user, self.site.clock.now())
            self.pushed(user)
            return self.head(branch)

    def pushed(self, user: str = BOT_LOGIN) -> None:
        """Bring the open pull requests up to date with their branches."""
        heads = self.git.refs("refs/heads/")
        for pull in self.pulls:
            if pull.state == "open":
                pull.follow(heads, user)

    def report_check(self, commit: str, name: str, conclusion: str) -> None:
        """A check run of the repository's own CI."""
        with self.site.change():
            now = self.site.clock.stamp()
            self.check_runs.append(
                CheckRun(
                    id=self.site.next_id(),
                    name=name,
                    head_sha=commit,
                    started_at=now,
                    completed_at=now,
                    status="completed",
                    conclusion=conclusion,
                    app="github-actions",
                )
            )

    def open_issue(self, title: str, body: str | None = None, user: str = "maintainer") -> Issue:
        with self.site.change():
            issue = Issue(self, title, body, user)
            self.issues.append(issue)
            issue.announce("opened", user)
            return issue

    def open_pull(
        self,
        branch: str,
        title: str,
        body: str | None = None,
        user: str = "maintainer",
        base: str | None = None,
        draft: bool = False,
    ) -> Pull:
        branch, base = branch.removeprefix(f"{self.owner}:"), base or self.default_branch
        with self.site.change():
            if draft and not self.supports_drafts:
                raise invalid("Draft pull requests are not supported in this repository.")
            heads = self.git.refs("refs/heads/")
            self.check_pair(heads, branch, base)
            pull = Pull(self, title, body, user, branch, base, draft)
            pull.measure(heads)
            self.pulls.append(pull)
            pull.announce("opened", user)
            return pull

    def check_pair(self, heads: dict[str, str], head: str, base: str) -> None:
        """Refuse two branches between which no pull request can be opened."""
        for field, branch in (("base", base), ("head", head)):
            if branch not in heads:
                refusal = Refusal(422, "Validation Failed")
                error = {"resource": "PullRequest", "field": field, "code": "invalid"}
                refusal.body["errors"] = [error]
                raise refusal
        if any((p.state, p.head_ref, p.base_ref) == ("open", head, base) for p in self.pulls):
            raise invalid(f"A pull request already exists for {self.owner}:{head}.")
        if not self.git.run("merge-base", heads[base], heads[head], check=False):
            raise invalid(f"The {head} branch has no history in common with {base}")
        if not self.git.text("rev-list", "-1", f"{heads[base]}..{heads[head]}"):
            raise invalid(f"No commits between {base} and {head}")

    def emit(self, event: str, action: str, sender: str, **parts: object) -> Delivery:
        payload: Json = {
            "action": action,
            **parts,
            "repository": shapes.repository(self),
            "sender": shapes.user(self.site, sender),
            "installation": {"id": INSTALLATION_ID, "node_id": f"I_{INSTALLATION_ID}"},
        }
        return self.site.webhooks.send(event, payload)
