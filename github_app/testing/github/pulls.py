"""A pull request from a branch or a fork, and its reviews."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from github_app.testing.github import commit_shapes, hunks, shapes
from github_app.testing.github.bare import Files
from github_app.testing.github.errors import Refusal, invalid
from github_app.testing.github.issues import Issue
from github_app.testing.github.records import Fork, Review, ReviewComment
from github_app.testing.github.webhooks import Delivery

if TYPE_CHECKING:
    from github_app.testing.github.repository import Repository

_STATES = ("approved", "changes_requested", "commented")
_CLOSING = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)", re.IGNORECASE)


class Pull(Issue):
    """`resolved` holds the id of the first comment of each resolved review thread."""

    permission = "pull_requests"

    def __init__(
        self,
        repo: "Repository",
        title: str,
        body: str | None,
        user: str,
        head_ref: str,
        base_ref: str,
        draft: bool,
        fork: Fork | None = None,
    ) -> None:
        super().__init__(repo, title, body, user)
        self.node_id = f"PR_{self.id}"
        self.html_url = f"{repo.html_url}/pull/{self.number}"
        self.url = f"{repo.url}/pulls/{self.number}"
        self.head_ref = head_ref
        self.base_ref = base_ref
        self.draft = draft
        self.head_sha = self.base_sha = ""
        self.size: dict[str, int] = {}
        self.reviews: list[Review] = []
        self.resolved: set[int] = set()
        self.fork = fork
        self.pull_ref = f"refs/pull/{self.number}/head"
        self.merged_by: str | None = None
        self.merge_commit: str | None = None

    @property
    def head_label(self) -> str:
        return f"{(self.fork or self.repo).owner}:{self.head_ref}"

    @property
    def merged_at(self) -> str | None:
        return self.closed_at if self.merged_by else None

    @property
    def review_comments(self) -> list[ReviewComment]:
        return [comment for review in self.reviews for comment in review.comments]

    def review(
        self,
        state: str,
        body: str | None = None,
        comments: Sequence[Mapping[str, Any]] = (),
        user: str = "maintainer",
        commit: str | None = None,
    ) -> Review:
        """Each comment has a `path`, a `body` and a `line`, which must be part of the diff."""
        if state not in _STATES:
            raise ValueError(f"Unknown review state {state!r}; use one of {', '.join(_STATES)}.")
        with self.site.change():
            if state != "commented" and user == self.user:
                verb = "approve" if state == "approved" else "request changes on"
                raise invalid(f"Can not {verb} your own pull request")
            review = self._new_review(state, body, user, commit)
            review.comments = [self._place(review, comment) for comment in comments]
            self._submit(review)
            return review

    def review_comment(
        self, path: str, line: int, body: str, user: str = "maintainer"
    ) -> ReviewComment:
        """A lone inline comment, which GitHub wraps in a review with no body."""
        comment = {"path": path, "line": line, "body": body}
        return self.review("commented", None, [comment], user).comments[0]

    def reply(self, to: ReviewComment, body: str, user: str = "maintainer") -> ReviewComment:
        with self.site.change():
            if to.in_reply_to:
                raise invalid("A reply must target the first comment of its thread")
            review = self._new_review("commented", None, user, None)
            own = self._comment_basics(review, body)
            review.comments = [replace(to, **own, in_reply_to=to.id, reactions=[], edits=[])]
            self._submit(review)
            return review.comments[0]

    def edit_review_comment(
        self, comment: ReviewComment, body: str, user: str | None = None
    ) -> None:
        with self.site.change():
            if body != comment.body:
                changes = {"body": {"from": comment.body}}
                comment.edits.append(comment.body)
                comment.body, comment.updated_at = body, self.touch()
                self._announce_inline("edited", comment, user or comment.user, changes=changes)

    def dismiss(self, review: Review, user: str = "maintainer") -> None:
        with self.site.change():
            if review.state not in ("approved", "changes_requested"):
                raise invalid(f"Can not dismiss a {review.state} pull request review")
            review.state = "dismissed"
            self._announce_review("dismissed", review, user)

    def line_now(self, comment: ReviewComment, line: int | None) -> int | None:
        """Where one of the comment's lines is at the head; None once it is outdated."""
        if line is None or comment.side == "LEFT" or comment.commit == self.head_sha:
            return line
        return hunks.follow(self.repo.git, comment.path, line, comment.commit, self.head_sha)

    def push(self, files: Files, user: str | None = None, message: str = "Change files") -> str:
        """Add one commit to the head as `user`: by default a fork's owner, or the maintainer."""
        if not self.fork:
            return self.repo.commit(files, self.head_ref, message, user or "maintainer")
        with self.site.change():
            user, now = user or self.fork.owner, self.site.clock.now()
            self.repo.git.commit(self.pull_ref, self.head_sha, files, message, user, now)
            self.repo.pushed(user)
            return self.head_sha

    def update_branch(self, user: str = "maintainer") -> str:
        """Merge the base into the head, and return the new head."""
        with self.site.change():
            base = self.repo.head(self.base_ref)
            if self.repo.git.contains(self.head_sha, base):
                raise invalid("There are no new commits on the base branch.")
            message = f"Merge branch '{self.base_ref}' into {self.head_ref}"
            ref = self.pull_ref if self.fork else f"refs/heads/{self.head_ref}"
            self._merge_into(ref, self.head_sha, base, message, user)
            self.repo.pushed(user)
            return self.head_sha

    def merge(self, user: str = "maintainer") -> str:
        """Return the merge commit. A draft is marked ready first, as a person would have to.

        The issues that the description or a commit message promises to close are closed after it.
        """
        with self.site.change():
            self.mark_ready(user)
            self.merge_commit = merged = self._land(self.base_ref, user)
            self.merged_by = user
            self.close(user)
            if self.base_ref == self.repo.default_branch:
                log = self.repo.git.text("log", "--format=%B", f"{merged}^..{merged}")
                numbers = set(map(int, _CLOSING.findall(f"{self.body}\n{log}")))
                for issue in self.repo.issues:
                    if issue.number in numbers:
                        issue.close(user)
            self.repo.pushed(user)
            return merged

    def enqueue(self, user: str = "maintainer") -> str:
        """Join the merge queue, and return the commit on which it wants checks."""
        with self.site.change():
            base = self.repo.head(self.base_ref)
            branch = f"gh-readonly-queue/{self.base_ref}/pr-{self.number}-{base}"
            commit = self._land(branch, user)
            group = {
                "head_sha": commit,
                "head_ref": f"refs/heads/{branch}",
                "base_sha": base,
                "base_ref": f"refs/heads/{self.base_ref}",
                "head_commit": commit_shapes.summary(self.repo, commit),
            }
            self.repo.emit("merge_group", "checks_requested", user, merge_group=group)
            return commit

    def delete_fork(self) -> None:
        """`head.repo` becomes null. The pull request stays as it is, with its ref."""
        if not self.fork:
            raise ValueError(f"Pull request #{self.number} is not from a fork.")
        self.fork.deleted = True

    def mark_ready(self, user: str = "maintainer") -> None:
        with self.site.change():
            if self.draft:
                self.draft = False
                self.announce("ready_for_review", user)

    def reopen(self, user: str = "maintainer") -> None:
        with self.site.change():
            if self.merged_by:
                raise invalid("A merged pull request cannot be reopened.")
            if self.state == "closed":
                self._aim_at(self.base_ref)
                super().reopen(user)

    def retarget(self, base: str, user: str = "maintainer") -> None:
        with self.site.change():
            if base != self.base_ref:
                before = {"ref": {"from": self.base_ref}, "sha": {"from": self.base_sha}}
                self._aim_at(base)
                self.announce("edited", user, changes={"base": before})

    def follow(self, heads: Mapping[str, str], user: str) -> None:
        """Take note of a push. Deleting either branch closes the pull request."""
        head = self._tip(heads)
        if not head or self.base_ref not in heads:
            self.close(user)
        elif head != (before := self.head_sha):
            self.measure(heads)
            self.announce("synchronize", user, before=before, after=self.head_sha)

    def measure(self, heads: Mapping[str, str]) -> None:
        git = self.repo.git
        head, base = self.head_sha, self.base_sha = self._tip(heads), heads[self.base_ref]
        git.run("update-ref", self.pull_ref, head)
        numstat = git.run("diff", "--numstat", f"{base}...{head}", check=False)
        files = [row.split(b"\t") for row in numstat.splitlines()]
        self.size = {
            "commits": int(git.text("rev-list", "--count", f"{base}..{head}")),
            "additions": sum(int(file[0]) for file in files if file[0].isdigit()),
            "deletions": sum(int(file[1]) for file in files if file[1].isdigit()),
            "changed_files": len(files),
        }

    def announce(self, action: str, user: str, **parts: object) -> None:
        self.touch()
        shape = shapes.pull(self)
        self.repo.emit(
            "pull_request", action, user, number=self.number, pull_request=shape, **parts
        )

    def _tip(self, heads: Mapping[str, str]) -> str:
        if self.fork:
            return self.repo.git.text("rev-parse", self.pull_ref)
        return heads.get(self.head_ref, "")

    def _land(self, branch: str, user: str) -> str:
        """Put the merge of the head into the base on a branch."""
        if self.state != "open":
            raise Refusal(405, "Pull Request is not mergeable")
        message = f"Merge pull request #{self.number} from {self.head_label.replace(':', '/')}"
        base = self.repo.head(self.base_ref)
        return self._merge_into(f"refs/heads/{branch}", base, self.head_sha, message, user)

    def _merge_into(self, ref: str, ours: str, theirs: str, message: str, user: str) -> str:
        commit = self.repo.git.merge(ours, theirs, message, user, self.site.clock.now())
        self.repo.git.run("update-ref", ref, commit)
        self.repo.verified.add(commit)
        return commit

    def _aim_at(self, base: str) -> None:
        heads = self.repo.git.refs("refs/heads/")
        if not self.fork:
            self.repo.check_pair(heads, self.head_ref, base)
        self.base_ref = base
        self.measure(heads)

    def _new_review(self, state: str, body: str | None, user: str, commit: str | None) -> Review:
        if commit and self.repo.git.resolve(commit) != commit:
            raise invalid(f"The commit {commit} is not part of the pull request")
        return Review(
            id=self.site.next_id(),
            user=user,
            state=state,
            body=body or None,
            commit=commit or self.head_sha,
            submitted_at=self.site.clock.stamp(),
        )

    def _comment_basics(self, review: Review, body: str) -> dict[str, Any]:
        return {
            "id": self.site.next_id(),
            "review_id": review.id,
            "user": review.user,
            "body": body,
            "created_at": review.submitted_at,
            "updated_at": review.submitted_at,
        }

    def _place(self, review: Review, comment: Mapping[str, Any]) -> ReviewComment:
        path, line, side = comment["path"], comment.get("line", 0), comment.get("side", "RIGHT")
        change = hunks.changes(self.repo.git, self.base_sha, review.commit).get(path)
        if not change:
            raise invalid(f"Path {path} must be part of the diff")
        position, hunk = hunks.locate(change.patch, line, side)
        if "start_line" in comment:
            start_side = comment.get("start_side", side)
            start, opening = hunks.locate(change.patch, comment["start_line"], start_side)
            if start >= position or not hunk.startswith(opening):
                raise invalid("The start line must precede the line, in the same hunk")
        return ReviewComment(
            **self._comment_basics(review, comment["body"]),
            commit=review.commit,
            path=path,
            line=line,
            side=side,
            start_line=comment.get("start_line"),
            position=position,
            diff_hunk=hunk,
        )

    def _submit(self, review: Review) -> None:
        self.reviews.append(review)
        review.delivery = self._announce_review("submitted", review, review.user)
        for comment in review.comments:
            comment.delivery = self._announce_inline("created", comment, review.user)

    def _announce_review(self, action: str, review: Review, user: str) -> Delivery:
        self.touch()
        pull = shapes.pull_summary(self)
        shape = {**shapes.review(self, review), "state": review.state, "body": review.body}
        return self.repo.emit("pull_request_review", action, user, review=shape, pull_request=pull)

    def _announce_inline(
        self, action: str, comment: ReviewComment, user: str, **parts: object
    ) -> Delivery:
        pull, shape = shapes.pull_summary(self), shapes.review_comment(self, comment)
        return self.repo.emit(
            "pull_request_review_comment", action, user, comment=shape, pull_request=pull, **parts
        )
