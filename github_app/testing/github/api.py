"""One API request: credentials, rate limits, route, permission, schema, ETag."""

import hashlib
import json
from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

from github_app.testing.github import graph, rest, schemas
from github_app.testing.github.auth import Grant, check_jwt
from github_app.testing.github.errors import Refusal, Violation
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange

# The App's JWT opens the /app routes, and no repository.
_APP_GRANT = Grant({}, {0}, 0)


def read(site: Site, exchange: Exchange, raw: bytes) -> None:
    """Note the route, the body, and whether it writes content. Bad JSON stays as bytes."""
    if site.enterprise:
        exchange.path = _enterprise_route(exchange.path)
    try:
        exchange.body = json.loads(raw) if raw else None
    except ValueError:
        exchange.body = raw
    if exchange.path == "/graphql":
        exchange.write = graph.is_mutation(exchange.body)
    else:
        exchange.write = exchange.method != "GET" and not _as_app(exchange)


def serve(site: Site, exchange: Exchange, headers: Mapping[str, str]) -> Response:
    with site.change(wait=False):
        try:
            response = _answer(site, exchange, headers)
        except Refusal as refusal:
            if isinstance(refusal, Violation):
                site.traffic.blame(exchange, refusal)
            response = JSONResponse(refusal.body, refusal.status, refusal.headers)
        if not _as_app(exchange) and response.status_code != 401:
            response.headers.update(site.limits.headers())
        return response


def _enterprise_route(path: str) -> str:
    """The path as github.com has it. What lies outside the API gets one that no route matches."""
    if path == "/api/graphql":
        return "/graphql"
    if path.startswith("/api/v3/") and path != "/api/v3/graphql":
        return path.removeprefix("/api/v3")
    return f"/outside-the-api{path}"


def _as_app(exchange: Exchange) -> bool:
    return exchange.path.split("/")[1] == "app"


def _answer(site: Site, exchange: Exchange, headers: Mapping[str, str]) -> Response:
    if not headers.get("user-agent"):
        raise Violation(403, "Request forbidden: it has no User-Agent header")
    grant = _admit(site, exchange, headers.get("authorization", ""))
    if isinstance(exchange.body, bytes):
        raise Violation(400, "Problems parsing JSON")
    if (exchange.method, exchange.path) == ("POST", "/graphql"):
        return JSONResponse(graph.execute(site, grant, exchange))
    reply = _dispatch(site, grant, exchange)
    if reply.body is None:
        return Response(None, reply.status, reply.headers)
    response = JSONResponse(reply.body, reply.status, reply.headers)
    if exchange.method == "GET" and not _as_app(exchange):
        tag = response.headers["ETag"] = f'W/"{hashlib.sha256(response.body).hexdigest()}"'
        response.headers["Cache-Control"] = "private, max-age=60, s-maxage=60"
        response.headers["Vary"] = "Accept, Authorization"
        if headers.get("if-none-match") in (tag, tag.removeprefix("W/")):
            site.limits.refund()
            return Response(status_code=304, headers={"ETag": tag})
    return response


def _admit(site: Site, exchange: Exchange, authorization: str) -> Grant:
    if _as_app(exchange):
        check_jwt(authorization)
        return _APP_GRANT
    scheme, _, token = authorization.partition(" ")
    grant = site.installation.grant(token if scheme.lower() in ("bearer", "token") else "")
    site.limits.spend(exchange.write)
    return grant


def _dispatch(site: Site, grant: Grant, exchange: Exchange) -> rest.Reply:
    route, parts = rest.match(exchange)
    call = rest.Call(site, exchange, parts, grant)
    # Looking at the repository first makes one that is out of scope a 404, not a 403.
    if route.needs and ("repo" not in parts or call.repo):
        grant.require(*route.needs)
    if route.bodies:
        schemas.check(call.body, route.bodies)
    return route.handler(call)
