"""Random edits, answers and restarts, against the real server."""

import json
import tempfile
from contextlib import ExitStack
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from github_app.server import Server
from github_app.testing.app import serving, settings_for
from github_app.testing.github import StandInGitHub
from github_app.testing.model import ScriptedModel, say
from tests.app.conftest import World

NODES = """
    - id: read
      evidence: [issue, "path:spec"]
      bash: cat spec
    - {id: first, depends_on: [read], approval: {message: A, on_reject: {back_to: read}}}
    - {id: one, depends_on: [first], context: fresh, prompt: One}
    - {id: second, depends_on: [one], approval: {message: B, on_reject: {back_to: one}}}
    - {id: two, depends_on: [second], context: fresh, prompt: Two}
    - {id: last, depends_on: [two], approval: {message: C, on_reject: {back_to: read}}}
"""
GATE_BEFORE = {"one": "first", "two": "second"}


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack, self.server = ExitStack(), ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        github = self.stack.enter_context(StandInGitHub(folder / "github"))
        model = self.stack.enter_context(ScriptedModel(self.agent))
        self.world = World(github, model, folder / "data")
        self.stack.enter_context(self.server)
        # What each source is now, and what a person has last seen of it and agreed to.
        self.now = {"issue": 0, "spec": 0}
        self.agreed = dict(self.now)
        self.shown = None
        self.approvals = 0
        self.stale_starts = []
        self.restart()
        self.world.with_flow(NODES, {"spec": "0"}).edit(body="0")
        self.world.say("/archon flow")

    def teardown(self):
        self.stack.close()

    def agent(self, request):
        if self.now != self.agreed:
            self.stale_starts.append(request.prompt)
        return say("Done")

    @rule()
    def restart(self):
        self.server.close()
        world = self.world
        keys = {"ANTHROPIC_API_KEY": world.model.api_key, "ANTHROPIC_BASE_URL": world.model.url}
        server = Server(settings_for(world.github, data_dir=world.data_dir, **keys))
        self.server.enter_context(serving(server, world.github))

    @rule(source=st.sampled_from(["issue", "spec", "unrelated"]), value=st.integers(0, 2))
    def change(self, source, value):
        if source == "issue":
            self.world.issue.edit(body=str(value))
        else:
            self.world.repo.commit({source: str(value)})
        if source in self.now:
            self.now[source] = value

    @rule(
        verb=st.sampled_from(["approve", "approve", "approve", "reject", "retry", "accept"]),
        user=st.sampled_from(["maintainer"] * 4 + ["stranger"]),
        twice=st.booleans(),
    )
    def answer(self, verb, user, twice):
        world = self.world
        world.github.advance(60)
        if user == "maintainer":
            self.approvals += verb == "approve" and world.statuses == ["paused"]
            if verb in ("retry", "accept") and f"`/archon {verb}`:" in self.last_request():
                self.agreed = self.shown or self.agreed
        before = self.last_request()
        comment = world.say(f"/archon {verb}", user=user)
        if twice:
            world.github.redeliver(comment.delivery)
            world.settle()
        if self.last_request() != before:
            self.shown = dict(self.now) if world.statuses == ["blocked"] else None

    def last_request(self):
        return [reply for reply in self.world.replies() if ":wait-" in reply][-1]

    @invariant()
    def no_node_starts_on_stale_evidence(self):
        assert self.stale_starts == []

    @invariant()
    def no_gate_opens_without_a_recorded_decision(self):
        waits, approved, opened, count = {}, set(), set(), 0
        for seq, kind, data in self.world.query("SELECT seq, type, data FROM events ORDER BY seq"):
            event = json.loads(data)
            path, generation, _ = event.get("address", ("", 0, 0))
            if kind == "WaitOpened":
                waits[seq] = (path, generation)
            elif kind == "Answered" and event["answer"]["verb"] == "approve":
                assert event["answer"]["by"] == "maintainer"
                approved.add(waits[event["wait"]])
                count += 1
            elif kind == "NodeEnded" and event["kind"] == "approval":
                assert (path, generation) in approved or event.get("overridden_by")
                opened.add(path)
            elif kind in ("SentBack", "Voided"):
                opened -= set(event.get("voided") or event.get("paths", ()))
            elif kind == "NodeStarted" and path in GATE_BEFORE:
                assert GATE_BEFORE[path] in opened
        assert count == self.approvals


Histories.TestCase.settings = settings(max_examples=12, stateful_step_count=20)
TestHistories = Histories.TestCase
