"""The ways in which GitHub says no."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]


class Refusal(Exception):
    """An error response. `detail` goes into `errors`, where GitHub explains a 422."""

    def __init__(
        self,
        status: int,
        message: str,
        detail: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(f"{message}: {detail}" if detail else message)
        self.status = status
        self.headers = dict(headers or {})
        self.body: Json = {
            "message": message,
            "documentation_url": "https://docs.github.com/rest",
            "status": str(status),
        }
        if detail:
            self.body["errors"] = [{"code": "custom", "message": detail}]


class Violation(Refusal):
    """A refusal that a correct client never meets: a broken schema or limit, an unknown route."""


def invalid(detail: str) -> Refusal:
    return Refusal(422, "Validation Failed", detail)


def found(candidates: Iterable[T]) -> T:
    """The first candidate, or a 404."""
    for candidate in candidates:
        return candidate
    raise Refusal(404, "Not Found")
