import asyncio
import re

import pytest

from engine.agents.contract import Turn
from github_app.testing.model import call, say

pytestmark = pytest.mark.anyio


async def test_output_and_exit_code(agent):
    result = await agent.use("Bash", command=r"printf '\e[31mout\e[0m\n'; echo err >&2; exit 3")
    assert (result.text, result.failed) == ("out\nerr\n[exit code 3]", True)
    assert agent.seen(Turn)[2].wrote
    assert (await agent.use("Bash", command="cat")).text == "(no output)"


async def test_commands_get_the_requests_variables(agent):
    await agent.run(script=[call("Bash", command="echo $GIVEN"), say("Done.")], env={"GIVEN": "x"})
    assert agent.sent.tool_results == ["x"]


async def test_a_command_may_be_longer_than_an_argument(agent):
    result = await agent.use("Bash", command=f"wc -c <<'END'\n{'x' * 200_000}\nEND")
    assert result.text == "200001"


async def test_long_output_is_cut_and_the_rest_is_in_a_file(agent):
    text = (await agent.use("Bash", command="seq 100000")).text
    assert len(text) < 31_000
    assert text.startswith("1\n2\n") and "\n100000\n" in text
    path = re.search(r"The rest is in (\S+):", text)[1]
    assert (await agent.use("Grep", pattern="^50000$", path=path)).text.endswith(":50000:50000")


async def test_a_timeout_keeps_the_output_so_far(agent):
    result = await agent.use("Bash", command="echo begun; sleep 60", timeout=500)
    assert result.failed
    assert result.text.startswith("begun\n[Stopped after 0.5 seconds")


async def test_a_background_command_outlives_its_call_and_can_be_stopped(agent):
    command = "exec 9>lock; flock 9; echo up; sleep 60"
    started = (await agent.use("Bash", command=command, run_in_background=True)).text
    log, stop = re.search(r"goes to (\S+),.*To stop it: (.*)", started).groups()
    await agent.sh(f"until grep -q up {log}; do sleep 0.01; done")
    assert (await agent.use("Bash", command="flock -n lock true")).failed
    assert not (await agent.use("Bash", command=f"{stop}; flock -w 10 lock true")).failed


async def test_a_background_command_reports_its_exit_code(agent):
    started = (await agent.use("Bash", command="exit 4", run_in_background=True)).text
    log = re.search(r"goes to (\S+),", started)[1]
    assert (
        await agent.sh(f"until [ -s {log} ]; do sleep 0.01; done; cat {log}") == "[exit code 4]\n"
    )


async def test_cancelling_the_agent_ends_its_command(agent):
    script = [call("Bash", command="exec 9>lock; flock 9; touch up; sleep 60")]
    running = asyncio.create_task(agent.run(script=script))
    await agent.sh("until [ -e up ]; do sleep 0.01; done")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert await agent.sh("flock -w 10 lock echo free") == "free\n"
