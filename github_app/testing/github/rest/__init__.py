"""The REST routes. Importing a module registers its routes."""

from github_app.testing.github.rest import accounts, actions, checks, git_data, issues, pulls
from github_app.testing.github.rest.routing import Call, Reply, match

__all__ = ["Call", "Reply", "accounts", "actions", "checks", "git_data", "issues", "match", "pulls"]
