"""The files in `$ARTIFACTS_DIR` that the engine itself writes or looks for."""

import json
from datetime import UTC, datetime

from engine.language.values import LargeText
from engine.rights import Rights
from engine.runtime.context import Context
from engine.runtime.events import NodeOutput
from engine.runtime.scope import Frame, segment
from engine.runtime.signals import NodeFailed


async def write_output(context: Context, output: NodeOutput) -> None:
    """For `output_type`."""
    frame, blobs, content = context.scope.frame, context.run.blobs, output.content
    name = f"nodes/{segment(context.node.id)}"
    source = LargeText(blobs.path(content.blob)) if content.blob else content.text
    meta = {
        "nodeId": context.node.id,
        "outputType": context.node.output_type,
        "path": f"{name}.md",
        "runId": frame.id,
        "producedAt": datetime.now(UTC).isoformat(),
        "size": source.path.stat().st_size
        if isinstance(source, LargeText)
        else len(source.encode()),
    }
    sandbox = await context.sandbox()
    try:
        await sandbox.write(f"{frame.artifacts}/{name}.meta.json", json.dumps(meta).encode())
    except OSError as error:
        raise NodeFailed(f"Could not write {name}.meta.json for `output_type`: {error}") from None
    with frame.site.workspace.stage() as stage:
        script = 'cat -- "$1" > "$2"'
        copied = await sandbox.capture(
            ["sh", "-c", script, "sh", stage.put(source), f"{frame.artifacts}/{name}.md"]
        )
    if copied.exit.code:
        cause = copied.output.decode(errors="replace")
        raise NodeFailed(f"Could not write {name}.md for `output_type`: {cause}")


async def require_evidence(frame: Frame) -> None:
    """For `evidence_policy`."""
    sandbox = await frame.site.workspace.sandbox(Rights())
    try:
        await sandbox.read(f"{frame.artifacts}/evidence.json", limit=1)
    except OSError:
        raise NodeFailed(
            "`evidence_policy` requires $ARTIFACTS_DIR/evidence.json, and no node wrote it."
        ) from None
