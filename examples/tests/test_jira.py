"""The Jira provider: on its own, and once through `workflow`."""

import json
import os
import subprocess
import unittest

from jira_stand_in import GATEWAY_PATH, SCOPED_TOKEN, TOKEN, USER, Site
from sandbox import EXAMPLES, Json, Sandbox

REVIEW = "https://github.com/acme/shop/pull/2"
GET = {"action": "get", "task": "SHOP-1"}
LINK = {"action": "link", "task": "SHOP-1", "subtask": "sk-101", "title": "쿠폰 $(추가)"}
UPDATE = {"action": "update", "task": "SHOP-1", "item": "SHOP-3", "review": REVIEW}


class JiraTest(unittest.TestCase):
    def setUp(self) -> None:
        self.jira = Site()
        self.addCleanup(self.jira.close)
        self.environment = {"JIRA_URL": self.jira.url, "JIRA_USER": USER, "JIRA_TOKEN": TOKEN}

    def provide(self, request: Json, **environment: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [EXAMPLES / "jira/jira_tracker.py"],
            env={"PATH": os.environ["PATH"], **self.environment, **environment},
            input=json.dumps(request, ensure_ascii=False),
            capture_output=True,
            encoding="utf-8",
        )

    def reply(self, request: Json, **environment: str) -> object:
        done = self.provide(request, **environment)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def assert_fails(self, request: Json, part: str, **environment: str) -> None:
        done = self.provide(request, **environment)
        self.assertEqual(done.returncode, 1)
        # The `message` is shared with everyone, so it has only the status code of the response.
        self.assertRegex(done.stdout, r'\A(\{"message": "Jira answered \d{3}\."\}\n)?\Z')
        self.assertIn(part, done.stderr)
        self.assertNotIn("Traceback", done.stderr)

    def status_after(self, state: str) -> str:
        self.reply({**UPDATE, "state": state})
        return self.jira.issues["SHOP-3"].status

    def test_get_tells_open_closed_and_unknown_apart(self) -> None:
        for task, state in [("SHOP-1", "open"), ("SHOP-2", "closed"), ("SHOP-9", "unknown"), ("SHOP-1/x", "unknown")]:
            self.assertEqual(self.reply({**GET, "task": task}), {"state": state})
        self.assertEqual(self.reply(GET, JIRA_USER=""), {"state": "open"})

    def test_trouble_is_a_failure_rather_than_an_unknown_task(self) -> None:
        self.assert_fails(GET, "401", JIRA_TOKEN="wrong")
        self.assert_fails(GET, "Set JIRA_URL", JIRA_TOKEN="")
        self.assert_fails(GET, "https://", JIRA_URL=self.jira.url.replace("127.0.0.1", "localhost"))
        for status in (429, 503, 302):
            self.jira.outage = status
            self.assert_fails(GET, str(status))
        self.assertNotIn("GET /login", self.jira.requests)

    def test_scoped_token_uses_the_gateway_and_links_to_the_site(self) -> None:
        self.assert_fails(GET, "JIRA_API_URL", JIRA_TOKEN=SCOPED_TOKEN)
        reply = self.reply(LINK, JIRA_TOKEN=SCOPED_TOKEN, JIRA_API_URL=self.jira.url + GATEWAY_PATH)
        self.assertEqual(reply, {"item": "SHOP-3", "url": f"{self.jira.url}/browse/SHOP-3"})
        self.assert_fails(GET, "JIRA_API_URL must", JIRA_API_URL=self.jira.url.replace("127.0.0.1", "localhost"))

    def test_link_makes_one_sub_task_however_often_it_is_repeated(self) -> None:
        for _ in range(2):
            self.assertEqual(self.reply(LINK), {"item": "SHOP-3", "url": f"{self.jira.url}/browse/SHOP-3"})
        made = self.jira.issues["SHOP-3"]
        self.assertEqual((made.summary, made.parent, made.status), ("[sk-101] 쿠폰 $(추가)", "SHOP-1", "In Progress"))
        self.reply({**LINK, "subtask": "sk-102", "title": "long " * 100})
        self.assertEqual(len(self.jira.issues), 4)

    def test_update_moves_the_sub_task_alone(self) -> None:
        self.reply(LINK)
        states = ["review", "review", "merged", "released", "cancelled"]
        self.assertEqual(
            [self.status_after(it) for it in states], ["In Review", "In Review", "Done", "Done", "Won't Do"]
        )
        self.assertEqual(list(self.jira.issues["SHOP-3"].links), [REVIEW])
        self.assert_fails({**UPDATE, "item": "SHOP-1", "state": "merged"}, "not a sub-task")
        self.assertEqual(self.jira.issues["SHOP-1"].status, "To Do")

    def test_a_board_with_other_names_is_served_by_category(self) -> None:
        self.jira.statuses = {"To Do": "new", "진행 중": "indeterminate", "Won't Do": "done", "Rejected": "done"}
        self.reply(LINK)
        self.assertEqual(self.status_after("review"), "진행 중")
        self.assert_fails({**UPDATE, "state": "merged"}, "no transition")
        self.jira.statuses["완료"] = "done"
        self.assertEqual(self.status_after("merged"), "완료")

    def test_workflow_keeps_jira_in_step_across_an_outage(self) -> None:
        shop = Sandbox(self)
        shop.environment |= self.environment
        shop.adopt(EXAMPLES / "jira", '[task]\ncommand = "./jira_tracker.py"\n')
        for task, code in [("SHOP-2", "STATE_CONFLICT"), ("SHOP-9", "NOT_FOUND")]:
            self.assertEqual(
                shop.workflow("agent", f"start --task {task} --type fix --title No", check=False)["code"], code
            )

        worktree = shop.start("SHOP-1", "feature", "Add coupons")
        item = self.jira.issues["SHOP-3"]
        self.assertEqual((item.summary, item.status), ("[sk-101] Add coupons", "In Progress"))

        self.jira.outage = 503
        (worktree / "coupons.txt").write_text("first\n")
        shop.land(worktree)
        status = shop.workflow("agent", "status --subtask sk-101")
        self.assertEqual((status["state"], status["tracker"]["behind"]), ("MERGED", True))
        self.assertIn("503", status["tracker"]["error"])

        self.jira.outage = None
        shop.advance()
        self.assertEqual((item.status, list(item.links)), ("Done", [REVIEW]))
        self.assertEqual(self.jira.issues["SHOP-1"].status, "To Do")
