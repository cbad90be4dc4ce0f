"""The REST routes. Importing a module registers its routes."""

from github_app.testing.github.rest import accounts, checks, issues, pulls
from github_app.testing.github.rest.routing import Call, Reply, match

__all__ = ["Call", "Reply", "accounts", "checks", "issues", "match", "pulls"]
