"""An issue, and what people do to it. Each action returns once its webhooks are answered."""

from typing import TYPE_CHECKING

from github_app.testing.github import shapes
from github_app.testing.github.records import Comment
from github_app.testing.github.webhooks import Delivery

if TYPE_CHECKING:
    from github_app.testing.github.repository import Repository


class Issue:
    permission = "issues"

    def __init__(self, repo: "Repository", title: str, body: str | None, user: str) -> None:
        self.repo = repo
        self.site = repo.site
        self.id = self.site.next_id()
        self.number = len(repo.issues) + len(repo.pulls) + 1
        self.node_id = f"I_{self.id}"
        self.html_url = f"{repo.html_url}/issues/{self.number}"
        self.issue_url = f"{repo.url}/issues/{self.number}"
        self.title = title
        self.body = body or None
        self.user = user
        self.state = "open"
        self.labels: list[str] = []
        self.comments: list[Comment] = []
        self.created_at = self.updated_at = self.site.clock.stamp()
        self.closed_at: str | None = None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} #{self.number} {self.state} {self.title!r}>"

    def comment(self, body: str, user: str = "maintainer", bot: bool = False) -> Comment:
        """`bot` makes the account a bot's, whether or not its login ends in `[bot]`."""
        with self.site.change():
            if bot:
                self.site.account(user).type = "Bot"
            now = self.touch()
            comment = Comment(
                id=self.site.next_id(), user=user, body=body, created_at=now, updated_at=now
            )
            self.comments.append(comment)
            comment.delivery = self._announce_comment("created", comment, user)
            return comment

    def edit_comment(self, comment: Comment, body: str, user: str | None = None) -> None:
        """Edit as `user`, by default the comment's author."""
        with self.site.change():
            if body == comment.body:
                return
            changes = {"body": {"from": comment.body}}
            comment.edits.append(comment.body)
            comment.body, comment.updated_at = body, self.touch()
            self._announce_comment("edited", comment, user or comment.user, changes=changes)

    def delete_comment(self, comment: Comment, user: str = "maintainer") -> None:
        with self.site.change():
            self.comments.remove(comment)
            self.touch()
            self._announce_comment("deleted", comment, user)

    def edit(
        self, title: str | None = None, body: str | None = None, user: str = "maintainer"
    ) -> None:
        with self.site.change():
            changes = {}
            if title is not None and title != self.title:
                changes["title"], self.title = {"from": self.title}, title
            if body is not None and body != (self.body or ""):
                changes["body"], self.body = {"from": self.body or ""}, body or None
            if changes:
                self.announce("edited", user, changes=changes)

    def label(self, name: str, user: str = "maintainer") -> None:
        with self.site.change():
            if name.lower() not in map(str.lower, self.labels):
                name = self.repo.label_named(name)
                self.labels.append(name)
                self.announce("labeled", user, label=shapes.label(self.repo, name))

    def unlabel(self, name: str, user: str = "maintainer") -> None:
        with self.site.change():
            self.labels.remove(name)
            self.announce("unlabeled", user, label=shapes.label(self.repo, name))

    def close(self, user: str = "maintainer") -> None:
        with self.site.change():
            if self.state == "open":
                self.state, self.closed_at = "closed", self.site.clock.stamp()
                self.announce("closed", user)

    def reopen(self, user: str = "maintainer") -> None:
        with self.site.change():
            if self.state == "closed":
                self.state, self.closed_at = "open", None
                self.announce("reopened", user)

    def touch(self) -> str:
        self.updated_at = self.site.clock.stamp()
        return self.updated_at

    def announce(self, action: str, user: str, **parts: object) -> None:
        self.touch()
        self.repo.emit("issues", action, user, issue=shapes.issue(self), **parts)

    def _announce_comment(
        self, action: str, comment: Comment, user: str, **parts: object
    ) -> Delivery:
        issue, shape = shapes.issue(self), shapes.comment(self, comment)
        return self.repo.emit("issue_comment", action, user, issue=issue, comment=shape, **parts)
