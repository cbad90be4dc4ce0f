"""`bash` and `script`: a program whose stdout is the output."""

import re

from engine.checks.reports import Reports
from engine.language.model import Shell
from engine.runtime import events as ev
from engine.runtime import programs
from engine.runtime.context import Context
from engine.runtime.signals import NodeFailed

# A program's stderr is all that tells a passing fault from a lasting one.
_TRANSIENT = re.compile(
    r"\b(timeout|timed out|econnrefused|econnreset|etimedout|rate limit|too many requests"
    r"|(http|status|error|code)\W{1,3}(429|502|503|529)|overloaded|at capacity|network error"
    r"|socket hang up|bad gateway|service unavailable)",
    re.IGNORECASE,
)
_CHECK_LOG = 100_000


async def run(context: Context, work: Shell) -> ev.NodeOutput:
    site, check, blobs = context.site, context.node.check, context.run.blobs
    async with site.checking() if check else site.working():
        reports = await Reports.before(context, check) if check else None
        ran = await programs.run(context, work.program, work.timeout, one_log=False)
        if check and reports:
            printed = [blobs.excerpt(stream, _CHECK_LOG) for stream in (ran.stdout, ran.log)]
            context.record(
                ev.Checked,
                name=check.name,
                shown=True,
                tree=site.tree,
                verdict="passed" if ran.ok else "failed",
                log=await blobs.put("\n".join(filter(None, printed))),
                **await reports.after(ran),
            )
    if ran.log.text or ran.log.blob:
        context.record(ev.Logged, log=ran.log)
    if not ran.ok:
        transient = ran.exit.timed_out or bool(_TRANSIENT.search(blobs.excerpt(ran.log, 4000)))
        raise NodeFailed(ran.explain("The command", blobs), transient=transient)
    return ev.NodeOutput(content=ran.stdout)
