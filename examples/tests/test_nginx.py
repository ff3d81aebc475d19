"""The nginx example, measured from outside: which version answers, and what it says."""

import http.client
import json
import unittest
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from sandbox import EXAMPLES, Sandbox

REQUESTS = 200


def edit_service(worktree: Path, old: str, new: str) -> Path:
    service = worktree / "service.py"
    assert old in service.read_text()
    service.write_text(service.read_text().replace(old, new))
    return worktree


class NginxTest(unittest.TestCase):
    def setUp(self) -> None:
        self.shop = Sandbox(self)
        self.shop.environment["SHOP_STATE"] = str(self.shop.parent / "state")
        self.shop.adopt(EXAMPLES / "nginx/shop")
        self.addCleanup(self.shop.run, "runner", ["scripts/stack.py", "down"])
        self.address = urlsplit(self.shop.run("runner", ["scripts/stack.py", "up"])).netloc

    def ask(self, user: int) -> dict[str, str]:
        connection = http.client.HTTPConnection(self.address, timeout=20)
        connection.request("GET", f"/?user={user}")
        answer: dict[str, str] = json.load(connection.getresponse())
        connection.close()
        return answer

    def assert_share(self, when: str, field: str, value: str, percent: int) -> None:
        """nginx's weighted round robin is exact over whole rounds, and so is the service's choice of users."""
        counts = Counter(self.ask(user).get(field) for user in range(REQUESTS))
        print(f"  {when:44} {counts[value]:3} of {REQUESTS} requests ({100 * counts[value] // REQUESTS}%)", flush=True)
        self.assertEqual(100 * counts[value], percent * REQUESTS, counts)

    def carry_on(self) -> str:
        self.shop.end_bakes()
        return str(self.shop.advance()["deployment"]["state"])

    def assert_status(self, when: str, commit: str, state: str, percent: int) -> None:
        deployment = self.shop.workflow("agent", "status")["deployment"]
        self.assertEqual((deployment["state"], deployment["commit"], deployment["percent"]), (state, commit, percent))
        self.assert_share(when, "version", commit, deployment["percent"])

    def test_status_agrees_with_the_traffic_through_an_incident(self) -> None:
        shop = self.shop
        print()
        shop.land(edit_service(shop.start("SHOP-1", "fix", "Greet warmly"), '"Hello"', '"Welcome"'))
        shop.advance()
        self.assertEqual([self.carry_on() for _ in range(3)], ["CANARY", "CANARY", "PRODUCTION"])
        canary = shop.land(edit_service(shop.start("SHOP-2", "fix", "Greet briefly"), '"Welcome"', '"Hi"'))
        shop.advance()
        delete_record = f"-C {shop.root / 'origin.git'} update-ref -d refs/workflow/shared/delivery"
        shop.git(delete_record)
        self.assert_status("canary, ref lost", canary, "CANARY", 5)

        shop.control("clone", "second")
        shop.workflow("runner", "admin advance", shop.root / "second")
        self.assert_status("second runner, in the bake", canary, "CANARY", 5)
        shop.end_bakes()
        shop.workflow("runner", "admin advance", shop.root / "second")
        self.assert_status("second runner, next step", canary, "CANARY", 25)

        state_directory = shop.environment.pop("SHOP_STATE")
        shop.workflow("human", "gate deploy --stop", check=False)
        shop.environment["SHOP_STATE"] = state_directory
        self.assert_status("rollback failed", canary, "ROLLING_BACK", 25)
        shop.git(delete_record)
        self.assert_status("rollback failed, ref lost", canary, "ROLLING_BACK", 25)
        shop.advance()
        self.assert_status("rollback retried", canary, "ROLLED_BACK", 0)

    def test_traffic_and_users_follow_the_steps_and_a_bad_version_stays_out(self) -> None:
        shop = self.shop
        print()
        shop.land(edit_service(shop.start("SHOP-1", "fix", "Greet warmly"), '"Hello"', '"Welcome"'))
        shop.advance()
        self.assertEqual([self.carry_on() for _ in range(3)], ["CANARY", "CANARY", "PRODUCTION"])

        feature = '"Try a coupon" if is_released("SHOP-2", user) else "Welcome"'
        healthy = shop.land(edit_service(shop.start("SHOP-2", "feature", "Offer coupons"), '"Welcome"', feature))
        self.assert_share("healthy version, merged", "version", healthy, 0)
        for percent in (5, 25, 100):
            self.assertEqual(self.carry_on(), "CANARY")
            self.assert_share(f"healthy version, canary step {percent}", "version", healthy, percent)
        self.assertEqual(self.carry_on(), "PRODUCTION")

        self.assert_share("feature, before gate release", "greeting", "Try a coupon", 0)
        shop.workflow("human", "gate release")
        for percent in (10, 50, 100):
            self.carry_on()
            self.assert_share(f"feature, release step {percent}", "greeting", "Try a coupon", percent)
        self.carry_on()
        self.assertEqual(shop.workflow("agent", "status --task SHOP-2")["release"]["state"], "RELEASED")

        failing = shop.land(edit_service(shop.start("SHOP-3", "fix", "Break it"), feature, "str(1 // (user % 2))"))
        self.assertEqual(self.carry_on(), "CANARY")
        self.assert_share("failing version, canary step 5", "version", failing, 5)
        self.assertEqual(self.carry_on(), "ROLLED_BACK")
        self.assert_share("failing version, rolled back", "version", failing, 0)

        worktree = shop.start("SHOP-4", "docs", "Add notes")
        (worktree / "NOTES.md").write_text("A normal change.\n")
        shop.land(worktree)
        self.assertEqual([self.carry_on() for _ in range(2)], ["AWAITING_APPROVAL"] * 2)
        self.assert_share("healthy version, after the next normal change", "version", healthy, 100)

        shop.workflow("human", "gate release SHOP-2 --stop")
        self.assert_share("feature, halted", "greeting", "Try a coupon", 0)

        shop.run("runner", ["scripts/stack.py", "down"])
        self.assertRaises(ConnectionRefusedError, self.ask, 0)
