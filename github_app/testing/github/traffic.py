"""The log of requests, and the failures that a test has asked for."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Exchange:
    """One request. `body` is its parsed JSON, `time` is monotonic, `status` is 0 until answered."""

    method: str
    path: str
    query: dict[str, str]
    body: Any = None
    status: int = 0
    write: bool = False
    time: float = field(default_factory=time.monotonic)


@dataclass
class Fault:
    method: str
    path_regex: str
    status: int
    times: int
    after_write: bool
    headers: Mapping[str, str]


class Traffic:
    def __init__(self) -> None:
        self.requests: list[Exchange] = []
        self.violations: list[str] = []
        self.faults: list[Fault] = []

    def take_fault(self, exchange: Exchange) -> Fault | None:
        for fault in self.faults:
            same_method = fault.method == exchange.method
            if fault.times > 0 and same_method and re.search(fault.path_regex, exchange.path):
                fault.times -= 1
                return fault
        return None

    def blame(self, exchange: Exchange, reason: object) -> None:
        self.violations.append(f"{exchange.method} {exchange.path}: {reason}")
