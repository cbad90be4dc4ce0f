"""Replies for a script that plays a reviewer."""

import json
import re

from github_app.testing.model.replies import Reply, say
from github_app.testing.model.request import ModelRequest


def is_review(request: ModelRequest) -> bool:
    return "<its_changes>" in request.text


def verdicts(request: ModelRequest, evidence: str = "As the diff shows.", **failing: str) -> Reply:
    """Passes each viewpoint that was asked about, except those named, with their evidence."""
    listing = request.text.rpartition("</its_changes>")[2].split("\n\n")[2]
    given = {
        name: {
            "verdict": "fail" if name in failing else "pass",
            "evidence": failing.get(name, evidence),
        }
        for name in re.findall(r"^- (.+?): ", listing, re.MULTILINE)
    }
    return say(json.dumps({"verdicts": given}))
