"""How each event changes a run's state. Pure: no clock, no I/O."""

from collections.abc import Container

from engine.runtime import events as ev
from engine.runtime import halts
from engine.runtime.state import Generation, RunState, Session, Step, Wait, enclosing


def begin(run_id: str, created: ev.RunCreated, at: float) -> RunState:
    return RunState(run_id, created, created_at=at, updated_at=at, limit=created.budget)


def apply(state: RunState, event: ev.Event, at: float) -> None:
    state.seq += 1
    if isinstance(event, ev.RunStarted):
        _stop_clocks(state)  # the time between a crash and this start was no work
    elif state.status == "running":
        state.seconds += max(at - state.updated_at, 0)
    state.updated_at = at
    if isinstance(event, ev.NodeEvent):
        _apply_to_step(state, state.step(event.address.path), event)
    else:
        _apply_to_run(state, event)


def _apply_to_run(state: RunState, event: ev.Event) -> None:
    match event:
        case ev.RunStarted():
            state.status = "running"
        case ev.RunPaused():
            _stop_clocks(state, running_becomes="waiting")
            wait = next(iter(state.waits.values()))
            wait.commit = state.published[-1].commit if state.published else None
            state.status = halts.status(wait)
        case ev.RunEnded():
            _stop_clocks(state, running_becomes="cancelled")
            for step in state.steps.values():
                if step.status == "waiting":
                    step.status = "cancelled"
            state.status, state.ended = event.status, event
            state.waits.clear()
            _count_once(state, event.answer)
        case ev.RunRetried():
            _resume(state, event.answer)
            state.ended, state.retried_seq = None, state.seq
            for step in state.steps.values():
                if step.status == "failed":
                    _guide(step, event.answer.text)
        case ev.Answered():
            _resume(state, event.answer)
            for wait in halts.answered_together(state, state.waits[event.wait], event.answer.verb):
                _answer(state, wait, event.answer)
        case ev.Voided():
            _void(state, event.paths)
            for path in event.recheck:
                step = state.step(path)
                step.now.work, step.now.vouched = step.output, None
                step.status, step.now.round, step.now.allowances = "pending", 1, 1
        case ev.Checkpointed():
            state.checkpoints[event.worktree] = event
        case ev.Linked():
            state.links[event.name] = event.details
        case ev.Noticed():
            state.notices.append(event)


def _apply_to_step(state: RunState, step: Step, event: ev.NodeEvent) -> None:
    now = step.now
    match event:
        case ev.NodeStarted():
            _stop_clock(step, state.updated_at)
            step.kind, step.status, step.running_since = event.kind, "running", state.updated_at
            now.attempt, now.in_flight = event.address.attempt, now.work is None
        case ev.NodeEnded():
            _stop_clock(step, state.updated_at)
            before = step.ended
            if not before or (before.status, before.output) != (event.status, event.output):
                step.changed_seq = state.seq
            step.kind, step.status = event.kind, event.status
            step.ended, step.ended_seq = event, state.seq
            now.in_flight = False
            if state.waits:
                _drop_waits(state, {inner.path for inner in state.nested.get(step.path, ())})
        case ev.WorkDone():
            now.work, now.in_flight, now.rejection, now.guidance = event.output, False, None, ""
        case ev.Baselined():
            now.start_tree = event.tree
        case ev.Logged():
            step.log = event.log
        case ev.Noted():
            (step.notes if event.lasting else now.notes)[event.key] = event.value
        case ev.Checked():
            state.checks.append(event)
        case ev.SentBack():
            _send_back(state, step, event)
        case ev.WaitOpened():
            _stop_clock(step, state.updated_at)
            step.status = "waiting"
            state.waits[state.seq] = Wait(state.seq, event)
        case ev.SessionOpened():
            parent = state.step(event.parent).now.session if event.parent else None
            now.session = Session(event.provider, list(parent.turns if parent else event.turns))
        case ev.TurnRecorded():
            assert now.session
            now.session.turns.append(event.turn)
            now.briefed = now.told = True
        case ev.Spent():
            state.cost.add(event)
            for path in (*enclosing(step.path), step.path):
                if path in state.steps:
                    state.steps[path].cost.add(event)
        case ev.Published():
            state.published.append(event)


def _send_back(state: RunState, sender: Step, event: ev.SentBack) -> None:
    target = state.step(event.to)
    before = target.now
    if target is sender:
        _void(state, tuple(step.path for step in state.nested.get(target.path, ())))
        before.round += 1
        before.work = None
        before.notes.clear()
    else:
        sender.returns += 1
        _void(state, event.voided)
        # The maker goes on in its own session, so it knows the work that was rejected.
        target.now.session, target.now.briefed = before.session, before.briefed
    target.now.rejection, target.now.guidance, target.now.told = event.reason, event.guidance, False


def _void(state: RunState, paths: tuple[str, ...]) -> None:
    steps = {s.path: s for path in paths for s in (state.step(path), *state.nested.get(path, ()))}
    for step in steps.values():
        _stop_clock(step, state.updated_at)
        if step.status != "pending" or step.now.attempt:
            step.status, step.now = "pending", Generation(step.now.number + 1)
    _drop_waits(state, steps)


def _drop_waits(state: RunState, paths: Container[str]) -> None:
    state.waits = {id_: wait for id_, wait in state.waits.items() if wait.path not in paths}


def _answer(state: RunState, wait: Wait, answer: ev.Answer) -> None:
    del state.waits[wait.id]
    wait.answer = answer
    state.answered.append(wait)
    step = state.step(wait.path)
    step.status, step.now.in_flight = "pending", False
    if wait.opened.code is None:
        step.now.decisions[wait.opened.key] = wait
    elif answer.verb == "accept":
        step.now.vouched = answer
    else:
        _guide(step, answer.text)
        if wait.opened.code == "verification_failed":
            step.allowances += 1
            step.now.allowances += 1
        elif wait.opened.code == "budget_exceeded":
            budget, cap = state.created.budget, state.created.cap
            usd, minutes = state.limit.usd, state.limit.minutes
            if state.cost.usd >= usd:
                usd = min(state.cost.usd + budget.usd, cap.usd)
            if state.seconds >= minutes * 60:
                minutes = min(state.seconds / 60 + budget.minutes, cap.minutes)
            state.limit = ev.Allowance(usd=usd, minutes=minutes)


def _guide(step: Step, guidance: str) -> None:
    if guidance:
        step.now.guidance, step.now.told = guidance, False


def _resume(state: RunState, answer: ev.Answer) -> None:
    state.status, state.resumed_seq = "queued", state.seq
    _count_once(state, answer)


def _count_once(state: RunState, answer: ev.Answer | None) -> None:
    if answer and answer.key:
        state.answer_keys.add(answer.key)


def _stop_clocks(state: RunState, running_becomes: str = "running") -> None:
    for step in state.steps.values():
        _stop_clock(step, state.updated_at)
        if step.status == "running":
            step.status = running_becomes


def _stop_clock(step: Step, at: float) -> None:
    if step.running_since is not None:
        step.seconds += max(at - step.running_since, 0)
        step.running_since = None
