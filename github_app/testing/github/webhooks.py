"""Signed deliveries, sent in order from one thread and never retried."""

import hmac
import json
import secrets
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import httpx

from github_app.testing.github.auth import APP_ID
from github_app.testing.github.errors import Json

_TIMEOUT_SECONDS = 10


@dataclass
class Delivery:
    """One attempt. `status` is the receiver's answer, or None while there has been none."""

    guid: str
    event: str
    body: bytes
    status: int | None = None

    @property
    def payload(self) -> Json:
        payload: Json = json.loads(self.body)
        return payload


class Webhooks:
    def __init__(self, enterprise_host: str | None) -> None:
        self._enterprise_host = enterprise_host
        self.url: str | None = None
        self.secret = secrets.token_hex(20)
        self.deliveries: list[Delivery] = []
        self._held: list[Delivery] | None = None
        self._sender = ThreadPoolExecutor(1, "stand-in-webhooks")
        # A new connection each time, as the receiver may have restarted.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._client = httpx.Client(timeout=_TIMEOUT_SECONDS, trust_env=False, limits=limits)

    def send(self, event: str, payload: Json, wanted: bool = True) -> Delivery:
        """An event that is not `wanted` is neither sent nor recorded."""
        body = json.dumps(payload, ensure_ascii=False).encode()
        delivery = Delivery(str(uuid.uuid4()), event, body)
        return self._add(delivery) if wanted else delivery

    def send_again(self, delivery: Delivery) -> Delivery:
        return self._add(replace(delivery, status=None))

    def hold(self) -> None:
        self._held = self._held or []

    def release(self) -> None:
        held, self._held = self._held or [], None
        for delivery in held:
            self._dispatch(delivery)

    def flush(self) -> None:
        """Wait for the answer to everything sent so far."""
        self._sender.submit(lambda: None).result()

    def close(self) -> None:
        self._sender.shutdown(cancel_futures=True)
        self._client.close()

    def _add(self, delivery: Delivery) -> Delivery:
        self.deliveries.append(delivery)
        self._dispatch(delivery)
        return delivery

    def _dispatch(self, delivery: Delivery) -> None:
        if self._held is not None:
            self._held.append(delivery)
        elif self.url:
            self._sender.submit(self._post, self.url, delivery)

    def _post(self, url: str, delivery: Delivery) -> None:
        signature = hmac.new(self.secret.encode(), delivery.body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/stand-in",
            "X-GitHub-Delivery": delivery.guid,
            "X-GitHub-Event": delivery.event,
            "X-GitHub-Hook-Installation-Target-ID": str(APP_ID),
            "X-GitHub-Hook-Installation-Target-Type": "integration",
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        if self._enterprise_host:
            headers["X-GitHub-Enterprise-Host"] = self._enterprise_host
        try:
            answer = self._client.post(url, content=delivery.body, headers=headers)
        except httpx.TransportError:
            return
        delivery.status = answer.status_code
