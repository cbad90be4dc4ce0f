"""A repository, and what people do to it."""

from collections.abc import Collection, Mapping
from pathlib import Path

from github_app.testing.github import check_shapes, shapes
from github_app.testing.github.auth import BOT_LOGIN, INSTALLATION_ID, covers
from github_app.testing.github.bare import BareRepository, Files
from github_app.testing.github.errors import Json, Refusal, invalid
from github_app.testing.github.issues import Issue
from github_app.testing.github.pulls import Pull
from github_app.testing.github.records import CheckRun, Fork, Job, WorkflowRun
from github_app.testing.github.site import Site
from github_app.testing.github.webhooks import Delivery

PERMISSION_OF_ROLE = {
    "read": "read",
    "triage": "read",
    "write": "write",
    "maintain": "write",
    "admin": "admin",
}
_EVENT_NEEDS = {"workflow_run": "actions", "merge_group": "merge_queues"}


class Repository:
    """Set `supports_drafts` to False for a plan that has no draft pull requests.

    With `requires_signatures`, the App can put on a branch only the commits in `verified`: those
    that GitHub itself made. `labels` has the names of the labels that exist.
    """

    def __init__(self, site: Site, full_name: str, git_dir: Path, default_branch: str) -> None:
        self.site = site
        self.id = site.next_id()
        self.node_id = f"R_{self.id}"
        self.full_name = full_name
        self.owner, self.name = full_name.split("/")
        self.url = f"{site.api_url}/repos/{full_name}"
        self.html_url = f"{site.url}/{full_name}"
        self.clone_url = f"{self.html_url}.git"
        self.default_branch = default_branch
        self.git_dir = git_dir
        self.git = BareRepository(git_dir, default_branch)
        self.supports_drafts = True
        self.requires_signatures = False
        self.verified: set[str] = set()
        self.labels: list[str] = []
        self.roles = {"maintainer": "write"}
        self.issues: list[Issue] = []
        self.pulls: list[Pull] = []
        self.check_runs: list[CheckRun] = []
        self.workflow_runs: list[WorkflowRun] = []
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

    def label_named(self, name: str) -> str:
        """The label as the repository spells it, made on first mention."""
        for known in self.labels:
            if known.lower() == name.lower():
                return known
        self.labels.append(name)
        return name

    def pulls_with(self, commit: str) -> list[Pull]:
        """The pull requests that bring a commit, newest first."""
        return [
            pull
            for pull in reversed(self.pulls)
            if commit in (pull.head_sha, pull.merge_commit)
            or (
                self.git.contains(pull.head_sha, commit)
                and not self.git.contains(pull.base_sha, commit)
            )
        ]

    def branch_with(self, commit: str) -> str | None:
        """A branch that holds a commit: the default one if it does, and none for a fork's."""
        names = self.git.text("branch", "--format=%(refname:lstrip=2)", "--contains", commit)
        return min(names.splitlines(), key=lambda name: name != self.default_branch, default=None)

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
            now = self.site.clock.now()
            self.git.commit(f"refs/heads/{branch}", parent, files, message, user, now)
            self.pushed(user)
            return self.head(branch)

    def pushed(self, user: str = BOT_LOGIN) -> None:
        """Bring the open pull requests up to date with their branches."""
        heads = self.git.refs("refs/heads/")
        for pull in self.pulls:
            if pull.state == "open":
                pull.follow(heads, user)

    def report_check(self, commit: str, name: str, conclusion: str) -> CheckRun:
        """A check run of the repository's own CI."""
        with self.site.change():
            now = self.site.clock.stamp()
            check = CheckRun(
                id=self.site.next_id(),
                name=name,
                head_sha=commit,
                started_at=now,
                completed_at=now,
                status="completed",
                conclusion=conclusion,
                app="github-actions",
            )
            self.check_runs.append(check)
            return check

    def finish_ci(
        self,
        commit: str,
        conclusion: str = "failure",
        jobs: Mapping[str, str] | None = None,
        name: str = "CI",
        user: str = "maintainer",
        passed: Collection[str] = (),
    ) -> WorkflowRun:
        """A run of GitHub Actions ends. `jobs` has each job's log.

        Every job ends as the run does, except those named in `passed`.
        """
        with self.site.change():
            pull = next((p for p in self.pulls_with(commit) if p.state == "open"), None)
            run = WorkflowRun(
                id=self.site.next_id(),
                name=name,
                number=sum(run.name == name for run in self.workflow_runs) + 1,
                head_sha=commit,
                head_branch=pull.head_ref if pull else self.branch_with(commit),
                event="pull_request" if pull else "push",
                fork=pull.fork if pull else None,
                conclusion=conclusion,
                user=user,
                created_at=self.site.clock.stamp(),
                jobs=[],
            )
            for job, log in (jobs or {"test": ""}).items():
                check = self.report_check(commit, job, "success" if job in passed else conclusion)
                run.jobs.append(Job(check=check, log=log))
            self.workflow_runs.append(run)
            run.delivery = self.emit(
                "workflow_run",
                "completed",
                user,
                workflow=check_shapes.workflow(self, name),
                workflow_run=check_shapes.workflow_run(self, run),
            )
            return run

    def press(self, check: CheckRun, identifier: str, user: str = "maintainer") -> Delivery:
        """Press one of the buttons, which a check run shows only once it is completed."""
        with self.site.change():
            offered = [action["identifier"] for action in check.actions]
            if identifier not in offered:
                raise invalid(f"The check {check.name} has no button {identifier}, only {offered}")
            button = {"identifier": identifier}
            return self._ask(check, "requested_action", user, requested_action=button)

    def rerun(self, check: CheckRun, user: str = "maintainer") -> Delivery:
        with self.site.change():
            return self._ask(check, "rerequested", user)

    def rerun_suite(self, commit: str, user: str = "maintainer") -> Delivery:
        with self.site.change():
            suite = check_shapes.suite(self, commit)
            if not suite["latest_check_runs_count"]:
                raise invalid(f"The App has no check runs on {commit}")
            return self.emit("check_suite", "rerequested", user, check_suite=suite)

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
            return self._open(Pull(self, title, body, user, branch, base, draft))

    def fork_pull(
        self,
        files: Files,
        branch: str = "patch-1",
        user: str = "stranger",
        title: str = "Change files",
        body: str | None = None,
        draft: bool = False,
    ) -> Pull:
        """One commit from `user`'s fork. It is on no branch here, and the fork is not served."""
        with self.site.change():
            fork = Fork(id=self.site.next_id(), owner=user)
            pull = Pull(self, title, body, user, branch, self.default_branch, draft, fork)
            self.git.commit(pull.pull_ref, self.head(), files, title, user, self.site.clock.now())
            return self._open(pull)

    def check_pair(self, heads: dict[str, str], head: str, base: str) -> None:
        """Refuse two branches between which no pull request can be opened."""
        for field, branch in (("base", base), ("head", head)):
            if branch not in heads:
                refusal = Refusal(422, "Validation Failed")
                error = {"resource": "PullRequest", "field": field, "code": "invalid"}
                refusal.body["errors"] = [error]
                raise refusal
        label = f"{self.owner}:{head}"
        if any((p.state, p.head_label, p.base_ref) == ("open", label, base) for p in self.pulls):
            raise invalid(f"A pull request already exists for {label}.")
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
        installation = self.site.installation
        installed = self in self.site.repositories and not installation.deleted
        allowed = covers(installation.permissions, _EVENT_NEEDS.get(event, "metadata"), "read")
        return self.site.webhooks.send(event, payload, wanted=installed and allowed)

    def _open(self, pull: Pull) -> Pull:
        pull.measure(self.git.refs("refs/heads/"))
        self.pulls.append(pull)
        pull.announce("opened", pull.user)
        return pull

    def _ask(self, check: CheckRun, action: str, user: str, **parts: object) -> Delivery:
        if check.app or check.status != "completed":
            raise invalid(f"The check {check.name} is not a completed one of this App")
        shape = check_shapes.check_run(self, check)
        shape["check_suite"] = check_shapes.suite(self, check.head_sha)
        return self.emit("check_run", action, user, check_run=shape, **parts)
