"""Drives `workflow admin mcp` with the official Python client. Run it through scripts/check-mcp."""

import asyncio
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

AGENTS_TOOLS = {
    "start",
    "check",
    "review_open",
    "review_show",
    "review_update",
    "review_comment",
    "review_reply",
    "review_resolve",
    "stack",
    "sync",
    "status",
}


async def call(session: ClientSession, tool: str, expected: str | None = None, **arguments: object) -> Any:
    """The result's data. The client itself checks each success against the tool's output schema."""
    result = (await session.call_tool(tool, arguments)).model_dump(by_alias=True)
    envelope = result["structuredContent"]
    assert envelope["data"].get("code") == expected, envelope
    assert result["isError"] == (envelope["type"] == "failure")
    return envelope["data"]


async def exercise(session: ClientSession) -> None:
    await session.initialize()
    assert {tool.name for tool in (await session.list_tools()).tools} == AGENTS_TOOLS

    started = await call(session, "start", task="TASK-42", type="feature", title="--help 추천 정책")
    here = started["workspace"]["path"]
    await call(session, "check", "WORKTREE_REQUIRED")
    Path(here, "policy.txt").write_text("first\n")
    Path(here, "pr.md").write_text("Why and how.\n")
    assert (await call(session, "check", directory=here))["publishable"]
    await call(session, "review_open", "INVALID_ARGUMENT", directory=here, body_file="-", risk="normal")
    await call(session, "review_open", "INVALID_ARGUMENT", directory=here, body_file="pr.md", risk="none")
    await call(session, "status", "INVALID_ARGUMENT", approve=True)
    assert (await call(session, "review_open", directory=here, body_file="pr.md", risk="normal"))["revision"] == "rv-1"

    review = {"subtask": "sk-101", "revision": "rv-1"}
    comment = await call(session, "review_comment", None, level="R", body="- Why?", path="policy.txt", line=1, **review)
    await call(session, "review_reply", None, thread=comment["thread"], body="Because.", **review)
    assert (await call(session, "review_resolve", None, thread=comment["thread"], **review))["resolved"]
    Path(here, "policy.txt").write_text("second\n")
    await call(session, "check", directory=here)
    await call(session, "review_update", directory=here, revision="rv-1")
    shown = await call(session, "review_show", directory=here, diff=True, threads="all")
    assert shown["title"] == "[sk-101] --help 추천 정책" and "+second" in shown["diff"] and len(shown["threads"]) == 1
    assert not (await call(session, "sync", directory=here, resolved=[]))["restacked"]
    assert (await call(session, "stack", directory=here, clear=True))["dependency"] is None

    # A call that waits holds up no other.
    await call(session, "status", directory=here)
    waiting = asyncio.create_task(call(session, "status", directory=here, wait=True))
    assert [it["state"] for it in (await call(session, "status"))["subtasks"]] == ["DRAFT"]
    await call(session, "review_comment", subtask="sk-101", revision="rv-2", level="A", body="News.")
    assert not (await waiting)["timed_out"]

    for forbidden in ["gate_approve", "admin_advance"]:
        refusal = (await asyncio.gather(session.call_tool(forbidden, {}), return_exceptions=True))[0]
        assert "There is no tool" in str(refusal)


async def main(binaries: Path) -> None:
    with tempfile.TemporaryDirectory() as parent:
        shop = Path(parent, "shop")
        subprocess.run([binaries / "sandbox", "up", shop], check=True, capture_output=True)
        exports = [line for line in (shop / "agent.env").read_text().splitlines() if line.startswith("export ")]
        env = dict(shlex.split(line)[1].split("=", 1) for line in exports)
        server = StdioServerParameters(command="tools/workflow", args=["admin", "mcp"], env=env, cwd=shop / "repo")
        async with stdio_client(server) as (read, write), ClientSession(read, write) as session:
            await exercise(session)
    print("The official MCP client called every tool.")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
