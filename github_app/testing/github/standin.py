"""The stand-in as a test or a demo drives it, from ordinary synchronous code."""

import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from github_app.testing.github import auth, shapes
from github_app.testing.github.bare import Files
from github_app.testing.github.repository import Repository
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange, Fault
from github_app.testing.github.webhooks import Delivery


class StandInGitHub:
    """One App, installed on every repository. It serves inside a `with` block.

    `permissions` is what the installation holds, and `limits` has the rate limits; both may be
    changed. `violations` lists each request that broke a schema or a limit, or had no route.
    With `enterprise` the API is at /api/v3 and /api/graphql; `requests` leaves out that prefix.
    """

    app_id = auth.APP_ID
    installation_id = auth.INSTALLATION_ID
    bot_login = auth.BOT_LOGIN

    def __init__(self, directory: Path, enterprise: bool = False) -> None:
        self._directory = directory.absolute()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._site = site = Site(f"http://127.0.0.1:{self._listener.getsockname()[1]}", enterprise)
        self.api_url = site.api_url
        self.private_key = auth.private_key()
        self.webhook_secret = site.webhooks.secret
        self.permissions = site.installation.permissions
        self.limits = site.limits
        self.requests = site.traffic.requests
        self.violations = site.traffic.violations
        self.deliveries = site.webhooks.deliveries

    def __enter__(self) -> Self:
        # Loading GitHub's schemas takes half a second, which no request should pay.
        from github_app.testing.github.server import Server

        self._server = Server(self._site, self._listener)
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self._listener.close()
        self._site.webhooks.close()

    @property
    def webhook_url(self) -> str | None:
        """Where deliveries go. While it is None they are recorded and lost."""
        return self._site.webhooks.url

    @webhook_url.setter
    def webhook_url(self, url: str | None) -> None:
        self._site.webhooks.url = url

    @property
    def teams(self) -> dict[str, list[str]]:
        """The members' logins, by `org/slug`."""
        return self._site.teams

    @teams.setter
    def teams(self, teams: dict[str, list[str]]) -> None:
        self._site.teams = teams

    @property
    def writes(self) -> list[Exchange]:
        """The API requests that tried to write content. A git push is not one."""
        return [exchange for exchange in self.requests if exchange.write]

    @property
    def tokens(self) -> list[str]:
        return list(self._site.installation.grants)

    def settings(self) -> dict[str, str]:
        return {
            "ARCHON_APP_ID": str(self.app_id),
            "ARCHON_PRIVATE_KEY": self.private_key,
            "ARCHON_WEBHOOK_SECRET": self.webhook_secret,
            "ARCHON_GITHUB_API_URL": self.api_url,
        }

    def create_repo(
        self,
        full_name: str,
        files: Files | None = None,
        source: Path | None = None,
        default_branch: str = "main",
    ) -> Repository:
        """The default branch gets the history of `source`'s HEAD, then a commit of `files`."""
        with self._site.change():
            git_dir = self._directory / f"{full_name}.git"
            repo = Repository(self._site, full_name, git_dir, default_branch)
            if source:
                refspec = f"HEAD:refs/heads/{default_branch}"
                repo.git.run("fetch", "--update-shallow", str(source.absolute()), refspec)
            if files or not source:
                repo.commit(files or {}, message="Start the project")
            self._site.repositories.append(repo)
            return repo

    def uninstall(self, user: str = "maintainer") -> Delivery:
        """Its tokens stop working, and no more are minted."""
        with self._site.change():
            self._site.installation.deleted = True
            repos = [shapes.repository_name(repo) for repo in self._site.repositories]
            return self._announce("installation", "deleted", user, repositories=repos)

    def remove_repo(self, repo: Repository, user: str = "maintainer") -> Delivery:
        """Take one repository out of the installation."""
        with self._site.change():
            delivery = self._announce(
                "installation_repositories",
                "removed",
                user,
                repositories_added=[],
                repositories_removed=[shapes.repository_name(repo)],
                repository_selection="selected",
                requester=None,
            )
            self._site.repositories.remove(repo)
            return delivery

    def advance(self, seconds: float) -> None:
        """Move the clock of tokens, rate limits and timestamps. JWTs go by real time."""
        self._site.clock.ahead += seconds

    def fail(
        self,
        method: str,
        path_regex: str,
        status: int = 502,
        times: int = 1,
        after_write: bool = False,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Fail the next requests in whose path the pattern is found, git's included.

        With `after_write` the request takes effect first.
        """
        fault = Fault(method.upper(), path_regex, status, times, after_write, headers or {})
        self._site.traffic.faults.append(fault)

    def redeliver(self, delivery: Delivery) -> Delivery:
        """Send it again under the same GUID, and return the new attempt once it is answered."""
        with self._site.change():
            return self._site.webhooks.send_again(delivery)

    def hold_webhooks(self) -> None:
        with self._site.lock:
            self._site.webhooks.hold()

    def release_webhooks(self) -> None:
        """Send what was held, in order, and wait until every delivery so far is answered."""
        with self._site.change():
            self._site.webhooks.release()

    def _announce(self, event: str, action: str, user: str, **parts: object) -> Delivery:
        site = self._site
        common = {"installation": shapes.installation(site), "sender": shapes.user(site, user)}
        return site.webhooks.send(event, {"action": action, **parts, **common})
