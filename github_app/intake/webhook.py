"""The webhook endpoint: verify, store, answer. The work comes later."""

import hashlib
import hmac
from urllib.parse import parse_qs

from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from github_app.intake import payloads
from github_app.intake.inbox import Inbox

BODY_LIMIT = 25 * 1024 * 1024  # GitHub sends nothing larger

_ANY_EVENT = TypeAdapter(dict[str, object])


async def receive(secret: str, inbox: Inbox, request: Request) -> Response:
    headers = request.headers
    body = await _read(request)
    if body is None:
        return PlainTextResponse(f"The body is larger than {BODY_LIMIT} bytes.\n", 413)
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    given = headers.get("x-hub-signature-256", "").encode("latin-1")
    if not hmac.compare_digest(expected.encode(), given):
        return PlainTextResponse("X-Hub-Signature-256 does not match the webhook secret.\n", 401)
    event, guid = headers.get("x-github-event"), headers.get("x-github-delivery")
    if not event or not guid:
        return PlainTextResponse("X-GitHub-Event and X-GitHub-Delivery are required.\n", 400)
    if body.startswith(b"payload="):  # the App's webhook is set to send forms
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    try:
        model = payloads.MODELS.get(event)
        (model.model_validate_json if model else _ANY_EVENT.validate_json)(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the body"
        return PlainTextResponse(f"Malformed at {place}: {first['msg']}\n", 400)
    await inbox.store(guid, event, body)
    return PlainTextResponse("Stored.\n", 202)


async def _read(request: Request) -> bytes | None:
    """The body, or None as soon as it is known to be too large."""
    if int(request.headers.get("content-length", 0)) > BODY_LIMIT:
        return None
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > BODY_LIMIT:
                return None
    except ClientDisconnect:
        return b""
    return bytes(body)
