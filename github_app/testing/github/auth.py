"""The App's credentials: its JWT, and the installation tokens minted with it."""

import secrets
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from github_app.testing.github.clock import Clock
from github_app.testing.github.errors import Refusal

APP_ID = 4242
APP_SLUG = "archon"
BOT_LOGIN = f"{APP_SLUG}[bot]"
INSTALLATION_ID = 7001
TOKEN_SECONDS = 3600
JWT_SECONDS = 600

_RANKS = {None: 0, "read": 1, "write": 2, "admin": 3}


@cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def private_key() -> str:
    return (
        _key()
        .private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        .decode()
    )


def check_jwt(authorization: str) -> None:
    scheme, _, text = authorization.partition(" ")
    try:
        claims = jwt.decode(
            text if scheme.lower() == "bearer" else "",
            _key().public_key(),
            algorithms=["RS256"],
            options={"require": ["exp", "iat", "iss"]},
        )
    except jwt.InvalidTokenError as error:
        raise Refusal(401, f"A JSON web token could not be decoded: {error}") from error
    if str(claims["iss"]) != str(APP_ID):
        raise Refusal(401, "'Issuer' claim ('iss') is not this App's id")
    if claims["exp"] > time.time() + JWT_SECONDS:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")


def covers(held: Mapping[str, str], name: str, level: str) -> bool:
    return _RANKS[held.get(name)] >= _RANKS[level]


@dataclass(frozen=True)
class Grant:
    """What one installation token may do. No `repositories` means all of them."""

    permissions: Mapping[str, str]
    repositories: Collection[int]
    expires: float

    def reaches(self, repository_id: int) -> bool:
        return not self.repositories or repository_id in self.repositories

    def require(self, *choices: str) -> None:
        """Refuse unless one of the choices, such as `issues=write`, is held."""
        if not any(covers(self.permissions, *choice.split("=")) for choice in choices):
            raise Refusal(
                403,
                "Resource not accessible by integration",
                headers={"X-Accepted-GitHub-Permissions": "; ".join(choices)},
            )


class Installation:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.permissions = {
            "metadata": "read",
            "contents": "write",
            "issues": "write",
            "pull_requests": "write",
            "checks": "write",
            "actions": "read",
            "members": "read",
            "merge_queues": "read",
        }
        self.deleted = False
        self.grants: dict[str, Grant] = {}

    def mint(self, permissions: Mapping[str, str], repositories: Collection[int]) -> str:
        if not all(covers(self.permissions, name, level) for name, level in permissions.items()):
            raise Refusal(422, "The permissions requested are not granted to this installation.")
        tail = jwt.encode({"jti": secrets.token_urlsafe(240)}, secrets.token_bytes(32))
        token = f"ghs_{APP_ID}_{tail}"
        self.grants[token] = Grant(
            {"metadata": "read", **(permissions or self.permissions)},
            repositories,
            self._clock.now() + TOKEN_SECONDS,
        )
        return token

    def grant(self, token: str) -> Grant:
        grant = self.grants.get(token)
        if self.deleted or grant is None or grant.expires <= self._clock.now():
            raise Refusal(401, "Bad credentials")
        return grant
