"""The App, its tokens, users, teams, and the repository with its rules and collaborators."""

from github_app.testing.github import shapes
from github_app.testing.github.auth import INSTALLATION_ID
from github_app.testing.github.clock import stamp
from github_app.testing.github.errors import Refusal
from github_app.testing.github.repository import PERMISSION_OF_ROLE
from github_app.testing.github.rest.routing import Call, Reply, route


@route("GET /app")
def get_app(call: Call) -> Reply:
    return Reply(shapes.app(call.site))


@route(
    "POST /app/installations/{id}/access_tokens",
    body="AppInstallationsInstallationIdAccessTokensPostBody",
)
def mint_token(call: Call) -> Reply:
    if call.id != INSTALLATION_ID or call.site.installation.deleted:
        raise Refusal(404, "Not Found")
    ids = {repo.name.lower(): repo.id for repo in call.site.repositories}
    wanted = {ids.get(name.lower(), 0) for name in call.body.get("repositories", [])}
    wanted.update(call.body.get("repository_ids", []))
    if not wanted <= set(ids.values()):
        raise Refusal(422, "At least one repository does not exist or is not accessible.")
    token = call.site.installation.mint(call.body.get("permissions", {}), wanted)
    grant = call.site.installation.grant(token)
    body = {
        "token": token,
        "expires_at": stamp(grant.expires),
        "permissions": grant.permissions,
        "repository_selection": "selected" if wanted else "all",
    }
    return Reply(body, 201)


@route("GET /users/{login}")
def get_user(call: Call) -> Reply:
    return Reply(shapes.profile(call.site, _login(call)))


@route("GET {repo}", "metadata=read")
def get_repository(call: Call) -> Reply:
    return Reply(shapes.repository(call.repo))


@route("GET {repo}/collaborators/{login}/permission", "metadata=read")
def get_permission(call: Call) -> Reply:
    login = _login(call)
    role = call.repo.roles.get(login, "read")
    user = {**shapes.user(call.site, login), "role_name": role}
    return Reply({"permission": PERMISSION_OF_ROLE[role], "role_name": role, "user": user})


@route("GET /orgs/{org}/teams/{slug}/memberships/{login}", "members=read")
def get_membership(call: Call) -> Reply:
    team = f"{call.parts['org']}/{call.parts['slug']}".lower()
    if team not in call.site.teams_of(call.parts["login"]):
        raise Refusal(404, "Not Found")
    url = f"{call.site.api_url}{call.exchange.path}"
    return Reply({"url": url, "role": "member", "state": "active"})


@route("GET {repo}/rules/branches/{ref}", "metadata=read")
def list_branch_rules(call: Call) -> Reply:
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.full_name}
    rules = ["required_signatures"] if call.repo.requires_signatures else []
    return call.page(rules, lambda rule: {"type": rule, "ruleset_id": 1, **source})


def _login(call: Call) -> str:
    login = call.parts["login"].lower()
    account = call.site.accounts.get(login)
    # Bots without the suffix, such as Copilot, cannot be looked up.
    if account is None or (account.type == "Bot" and not login.endswith("[bot]")):
        raise Refusal(404, "Not Found")
    return login
