"""How each event changes a run's state. Pure: no clock, no I/O."""

from collections.abc import Container
from urllib.parse import unquote

from engine.runtime import events as ev
from engine.runtime import halts
from engine.runtime.state import (
    Evidence,
    Generation,
    Round,
    Row,
    RunState,
    Session,
    Step,
    Wait,
    enclosing,
)


def begin(run_id: str, created: ev.RunCreated, at: float) -> RunState:
    return RunState(
        run_id,
        created,
        created_at=at,
        updated_at=at,
        base=created.base,
        base_tree=created.base_tree,
    )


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
            if state.published and state.step(wait.path).kind == "approval":
                wait.commit = state.head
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
            if event.guidance:
                _guide(state.step(event.paths[0]), event.guidance)
            for path in (*event.recheck, *event.reopen):
                _reopen(state.step(path), keep_work=path in event.recheck)
        case ev.BaseMerged():
            state.base, state.base_tree = event.commit, event.tree
            state.merged += [event.commit] if state.published else []
        case ev.Checkpointed():
            state.checkpoints[event.worktree] = event
        case ev.BranchKept():
            state.side_branches[event.name] = event.commit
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
            if step.path.endswith("]"):
                _take_over_cost(state, step)
            last = step.rounds[-1] if step.rounds else None
            this = now.number, now.round
            if event.checked and not (last and (last.generation, last.number) == this):
                step.rounds.append(Round(*this))
        case ev.NodeEnded():
            _end(state, step, event)
        case ev.WorkDone():
            now.work, now.in_flight, now.rejection, now.guidance = event.output, False, None, ""
            now.rechecking |= event.kept
            if step.rounds:
                step.rounds[-1].said = event.output.content
        case ev.Baselined():
            now.baseline, step.first_baseline = event, step.first_baseline or event
        case ev.Logged():
            step.log = event.log
        case ev.Noted():
            (step.notes if event.lasting else now.notes)[event.key] = event.value
        case ev.Checked():
            now.verdicts[event.name] = event.verdict
            if event.shown:
                state.checks.append(event)
            if step.rounds and event.verdict == "failed":
                step.rounds[-1].failures[event.name] = event.summary
        case ev.Reviewed():
            step.review, now.verdicts[""] = event, "passed" if event.passed else "failed"
            step.rounds[-1].failures |= {f.id: f.evidence for f in event.findings if not f.passed}
        case ev.SentBack():
            _send_back(state, step, event)
        case ev.WaitOpened():
            _stop_clock(step, state.updated_at)
            step.status = "waiting"
            state.waits[state.seq] = Wait(state.seq, event)
        case ev.EvidenceRead():
            adopted = event.version in (
                step.adopted.pop(event.source, None),
                state.adopted.get(event.source),
            )
            now.evidence[event.source] = Evidence(event.version, adopted=adopted)
        case ev.EvidenceChecked():
            now.evidence[event.source].freshness = event.freshness
        case ev.Planned():
            now.plan = event
        case ev.SessionOpened():
            parent = state.step(event.parent).now.session if event.parent else None
            now.session = Session(event.provider, list(parent.turns if parent else event.turns))
        case ev.TurnRecorded():
            assert now.session
            now.session.turns.append(event.turn)
            now.briefed, now.rejection_heard, now.guidance = True, True, ""
            for writer in _with_enclosing(state, step) if event.wrote else ():
                writer.now.writes += 1
        case ev.Spent():
            state.cost.add(event)
            for spender in _with_enclosing(state, step):
                spender.cost.add(event)
                if spender.rounds:
                    spender.rounds[-1].cost.add(event)
        case ev.Published():
            state.published.append(event)
            state.merged = [commit for commit in state.merged if commit not in event.parents]


def _with_enclosing(state: RunState, step: Step) -> list[Step]:
    return [*filter(None, map(state.steps.get, enclosing(step.path))), step]


def _end(state: RunState, step: Step, event: ev.NodeEnded) -> None:
    _stop_clock(step, state.updated_at)
    before = step.ended
    if not before or (before.status, before.output) != (event.status, event.output):
        step.changed_seq = state.seq
    step.kind, step.status = event.kind, event.status
    step.ended, step.ended_seq = event, state.seq
    step.now.in_flight = False
    if state.waits:
        _drop_waits(state, state.nested.get(step.path, ()))
    if event.row is not None and event.output:
        _shrink_to_row(state, step, event.row, event.output)


def _shrink_to_row(state: RunState, step: Step, key: str, output: ev.NodeOutput) -> None:
    steps = [step, *state.inside(step.path)]
    overrides = (each.overridden_by for each in steps)
    whole = state.step(enclosing(step.path)[-1]).now
    for each in steps:
        whole.verdicts |= each.now.verdicts
    whole.rows[key] = Row(
        output.content.text,
        output.content.blob,
        output.structured,
        step.seconds,
        step.cost if step.cost.usd else None,
        step.now.round,
        next(filter(None, overrides), None),
    )
    for each in steps:
        del state.steps[each.path]
        for outer in enclosing(each.path):
            del state.nested[outer][each.path]
            if not state.nested[outer]:
                del state.nested[outer]


def _send_back(state: RunState, sender: Step, event: ev.SentBack) -> None:
    target = state.step(event.to)
    before = target.now
    if target is sender:
        _void(state, tuple(state.nested.get(target.path, ())))
        before.round += 1
        before.work, before.rechecking = None, False
        before.notes.clear()
    else:
        sender.returns.append(event.reason)
        _void(state, event.voided)
        # The maker goes on in its own session, so it knows the work that was rejected.
        target.now.session, target.now.briefed = before.session, before.briefed
    now = target.now
    now.rejection, now.rejection_heard, now.guidance = event.reason, False, event.guidance


def _void(state: RunState, paths: tuple[str, ...]) -> None:
    steps = {s.path: s for path in paths for s in (state.step(path), *state.inside(path))}
    for step in steps.values():
        _stop_clock(step, state.updated_at)
        began = step.status != "pending" or step.now.attempt > 0
        step.earlier_rows |= step.now.rows
        step.status, step.now = "pending", Generation(step.now.number + began)
    _drop_waits(state, steps)


def _reopen(step: Step, *, keep_work: bool) -> None:
    now = step.now
    now.work, now.rechecking = step.output if keep_work else None, True
    step.status, now.vouched, now.round, now.allowances = "pending", None, 1, 1
    step.earlier_rows |= now.rows
    now.rows, now.rows_to_recheck = {}, now.rows_to_recheck | now.rows


def _take_over_cost(state: RunState, step: Step) -> None:
    """A row that is done again goes on from what it has cost so far."""
    whole = state.step(enclosing(step.path)[-1])
    if whole.earlier_rows and (
        row := whole.earlier_rows.pop(unquote(step.path[len(whole.path) + 1 : -1]), None)
    ):
        step.cost, step.seconds = row.cost or step.cost, row.seconds


def _drop_waits(state: RunState, paths: Container[str]) -> None:
    state.waits = {id_: wait for id_, wait in state.waits.items() if wait.path not in paths}


def _answer(state: RunState, wait: Wait, answer: ev.Answer) -> None:
    del state.waits[wait.id]
    wait.answer = answer
    state.answered.append(wait)
    step, opened = state.step(wait.path), wait.opened
    step.status, step.now.in_flight, step.now.vouched = "pending", False, None
    step.retries += answer.verb == "retry" and opened.code in halts.LIMITED
    if wait.is_gate:
        step.now.decisions[opened.key] = wait
    elif opened.changes:
        _adopt(state, opened.changes, redo=answer.verb == "retry")
        _guide(step, answer.text)
    elif answer.verb == "accept":
        step.now.vouched = answer
    else:
        _guide(step, answer.text)
        if opened.grant:
            state.grants[opened.key] = max(opened.grant, state.grants.get(opened.key, 0))
        elif opened.code in ("verification_failed", "bad_result"):
            step.allowances += 1
            step.now.allowances += opened.code == "verification_failed"
            for inner in state.inside(step.path) if step.now.work is None else ():
                if inner.status in ("failed", "cancelled"):
                    if inner.status == "cancelled":  # by a rejection, so it has to ask again
                        inner.now.decisions.clear()
                    inner.status = "pending"
                    _guide(inner, answer.text)


def _adopt(state: RunState, changes: tuple[ev.Change, ...], *, redo: bool) -> None:
    for change in changes:
        reader, version = state.step(change.reader), change.version
        freshness: ev.Freshness = "fresh" if version.fingerprint else "missing"
        reader.now.evidence[change.source] = Evidence(version, freshness, adopted=True, redo=redo)
        state.adopted[change.source] = version
        if redo:
            reader.adopted[change.source] = version


def _guide(step: Step, guidance: str) -> None:
    step.now.guidance = "\n\n".join(filter(None, (step.now.guidance, guidance)))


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
        seconds = max(at - step.running_since, 0)
        step.seconds += seconds
        if step.rounds:
            step.rounds[-1].seconds += seconds
        step.running_since = None
