"""A pull request between two branches of one repository, and its reviews."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from github_app.testing.github import hunks, shapes
from github_app.testing.github.errors import invalid
from github_app.testing.github.issues import Issue
from github_app.testing.github.records import Review, ReviewComment

if TYPE_CHECKING:
    from github_app.testing.github.repository import Repository

_STATES = ("approved", "changes_requested", "commented")


class Pull(Issue):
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

    def mark_ready(self, user: str = "maintainer") -> None:
        with self.site.change():
            if self.draft:
                self.draft = False
                self.announce("ready_for_review", user)

    def reopen(self, user: str = "maintainer") -> None:
        with self.site.change():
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
        if self.head_ref not in heads or self.base_ref not in heads:
            self.close(user)
        elif heads[self.head_ref] != (before := self.head_sha):
            self.measure(heads)
            self.announce("synchronize", user, before=before, after=self.head_sha)

    def measure(self, heads: Mapping[str, str]) -> None:
        git = self.repo.git
        head, base = self.head_sha, self.base_sha = heads[self.head_ref], heads[self.base_ref]
        git.run("update-ref", f"refs/pull/{self.number}/head", head)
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

    def _aim_at(self, base: str) -> None:
        heads = self.repo.git.refs("refs/heads/")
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
        span = f"{self.base_sha}...{review.commit}"
        diff = self.repo.git.text("diff", span, "--", f":(literal){path}")
        position, hunk = hunks.locate(diff, line, side)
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
        self.touch()
        pull = shapes.pull_summary(self)
        shape = {**shapes.review(self, review), "state": review.state, "body": review.body}
        review.delivery = self.repo.emit(
            "pull_request_review", "submitted", review.user, review=shape, pull_request=pull
        )
        for comment in review.comments:
            comment.delivery = self.repo.emit(
                "pull_request_review_comment",
                "created",
                review.user,
                comment=shapes.review_comment(self, comment),
                pull_request=pull,
            )
