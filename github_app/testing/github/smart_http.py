"""Git's smart HTTP protocol, served by `git http-backend`. Even a fetch needs a token."""

import base64
import re
from collections.abc import Mapping
from urllib.parse import urlencode

from starlette.responses import PlainTextResponse, Response

from github_app.testing.github import push_rules
from github_app.testing.github.auth import Grant
from github_app.testing.github.errors import Refusal
from github_app.testing.github.site import Site
from github_app.testing.github.traffic import Exchange

PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?(/info/refs|/git-upload-pack|/git-receive-pack)")


def serve(
    site: Site, exchange: Exchange, path: re.Match[str], headers: Mapping[str, str], raw: bytes
) -> Response:
    name, service = path.groups()
    pushing = "git-receive-pack" in (service[1:], exchange.query.get("service"))
    try:
        grant = _grant(site, headers.get("authorization", ""))
        repo = site.repository(grant, name)
        grant.require("contents=write" if pushing else "contents=read")
    except Refusal as refusal:
        challenge = {"WWW-Authenticate": 'Basic realm="GitHub"'} if refusal.status == 401 else {}
        return PlainTextResponse(str(refusal), refusal.status, challenge)
    env = {
        "GIT_PROJECT_ROOT": str(repo.git_dir),
        "GIT_HTTP_EXPORT_ALL": "1",
        "PATH_INFO": service,
        "REQUEST_METHOD": exchange.method,
        "QUERY_STRING": urlencode(exchange.query),
        "CONTENT_TYPE": headers.get("content-type", ""),
        "CONTENT_LENGTH": str(len(raw)),
        "HTTP_CONTENT_ENCODING": headers.get("content-encoding", ""),
        "GIT_PROTOCOL": headers.get("git-protocol", ""),
        **push_rules.environment(repo, grant),
    }
    output = repo.git.run("http-backend", stdin=raw, env=env, check=False)
    if pushing and exchange.method == "POST":
        with site.change(wait=False):
            repo.pushed()
    head, _, body = output.partition(b"\r\n\r\n")
    fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(body, int(fields.pop("Status", "200")[:3]), fields)


def _grant(site: Site, authorization: str) -> Grant:
    scheme, _, encoded = authorization.partition(" ")
    try:
        user, _, token = base64.b64decode(encoded).decode().partition(":")
    except ValueError as error:
        raise Refusal(401, "Bad credentials") from error
    if (scheme.lower(), user) != ("basic", "x-access-token"):
        raise Refusal(401, "Bad credentials")
    return site.installation.grant(token)
