"""A sandbox for the examples' tests, driven through the real `workflow` binary."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("SANDBOX_BINARY", str(EXAMPLES.parent / "target/debug/sandbox"))

Json = dict[str, Any]


class Sandbox:
    def __init__(self, test: unittest.TestCase) -> None:
        self.parent = Path(test.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.root = self.parent / "shop"
        self.repo = self.root / "repo"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.parent)}
        self.control("up")
        test.addCleanup(self.control, "down")
        self.control("set", "auto-ci", "success")

    def control(self, command: str, *args: str) -> None:
        subprocess.run([BINARY, command, self.root, *args], check=True, stdout=subprocess.DEVNULL)

    def run(
        self, account: str, command: list[str], cwd: Path | None = None, typed: str = "", check: bool = True
    ) -> str:
        as_account = ["sh", "-c", '. "$0" && exec "$@"', str(self.root / f"{account}.env"), *command]
        done = subprocess.run(
            as_account, cwd=cwd or self.repo, env=self.environment, input=typed, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def git(self, line: str, typed: str = "") -> str:
        return self.run("human", ["git", *shlex.split(line)], typed=typed)

    def workflow(self, account: str, line: str, cwd: Path | None = None, check: bool = True) -> Json:
        """The result's `data`. A person sits at a terminal and answers yes."""
        terminal = [BINARY, "terminal"] if account == "human" else []
        printed = self.run(account, [*terminal, "workflow", *shlex.split(line), "--json"], cwd, "y\n", check)
        data: Json = json.loads(printed)["data"]
        return data

    def adopt(self, files: Path, policy: str | None = None) -> None:
        """A person copies an example's files into the repository, and pushes them."""
        shutil.copytree(files, self.repo, dirs_exist_ok=True)
        if policy:
            (self.repo / ".workflow.toml").write_text(policy)
        self.git("add -A")
        self.git("commit -q -m 'Adopt the example'")
        self.git("push -q origin HEAD:main")

    def start(self, task: str, kind: str, title: str) -> Path:
        started = self.workflow("agent", f"start --task {task} --type {kind} --title {shlex.quote(title)}")
        return Path(started["workspace"]["path"])

    def land(self, worktree: Path) -> str:
        """Takes a worktree's change through its review. Returns its commit on trunk."""
        self.workflow("agent", "check", worktree)
        self.workflow("agent", "review open --body-file - --risk normal", worktree)
        self.workflow("human", f"gate ready {worktree.name}")
        self.workflow("human", f"gate approve {worktree.name}")
        return str(self.workflow("agent", f"status --subtask {worktree.name}")["merged_as"])

    def advance(self) -> Json:
        return self.workflow("runner", "admin advance")

    def end_bakes(self) -> None:
        """Stands in for the passing of time."""
        origin, name = f"-C {shlex.quote(str(self.root / 'origin.git'))}", "refs/workflow/shared/delivery"
        record = json.loads(self.git(f"{origin} log -1 --format=%B {name}"))
        for rollout in [record["deploy"], *record["releases"].values()]:
            rollout["due"] = None
        commit = self.git(f"{origin} commit-tree {name}^{{tree}}", json.dumps(record))
        self.git(f"{origin} update-ref {name} {commit}")
