"""A Jira on loopback, with the parts of REST API version 2 that the provider uses.

It is written from Atlassian's documentation, and has not been compared with a real site.
"""

import base64
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

Json = dict[str, Any]
Answer = tuple[int, Json | None]

USER, TOKEN = "agent@example.com", "jira-test-token"
SCOPED_TOKEN, GATEWAY_PATH = "jira-scoped-token", "/ex/jira/cloud-1"
SCOPED_AUTHORIZATION = "Basic " + base64.b64encode(f"{USER}:{SCOPED_TOKEN}".encode()).decode()
AUTHORIZATIONS = {f"Bearer {TOKEN}", "Basic " + base64.b64encode(f"{USER}:{TOKEN}".encode()).decode()}
ISSUE_TYPES = [
    {"id": "10001", "name": "Story", "subtask": False},
    {"id": "10003", "name": "하위 작업", "subtask": True},
]


@dataclass
class Issue:
    summary: str
    status: str = "To Do"
    parent: str | None = None
    links: dict[str, Json] = field(default_factory=dict)


def refusal(status: int, message: str) -> Answer:
    return status, {"errorMessages": [message], "errors": {}}


class Site(HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Each status with its category. Any can be reached from any other, as in Jira's simplified workflow.
        self.statuses = {
            "To Do": "new",
            "Won't Do": "done",
            "In Review": "indeterminate",
            "In Progress": "indeterminate",
            "Done": "done",
        }
        self.issues = {"SHOP-1": Issue("Coupons"), "SHOP-2": Issue("Old work", "Done")}
        self.requests: list[str] = []
        # The status that answers every request while it is set.
        self.outage: int | None = None
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def status(self, name: str) -> Json:
        return {"name": name, "statusCategory": {"key": self.statuses[name]}}

    def answer(self, method: str, target: str, authorized: bool, body: Json) -> Answer:
        self.requests.append(f"{method} {target}")
        if self.outage:
            return refusal(self.outage, "Not now.")
        address = urlsplit(target)
        match method, address.path.removeprefix("/rest/api/2/").split("/"):
            case _, ["issue", key, *_] if not authorized or key not in self.issues:
                return refusal(404, "Issue does not exist or you do not have permission to see it.")
            case _ if not authorized:
                return refusal(401, "Client must be authenticated to access this resource.")
            case "GET", ["myself"]:
                return 200, {"emailAddress": USER}
            case "GET", ["project", "SHOP"]:
                return 200, {"key": "SHOP", "issueTypes": ISSUE_TYPES}
            case "POST", ["issue"]:
                return self.create(body["fields"])
            case "GET", ["issue", key]:
                return self.read(key, parse_qs(address.query)["fields"][0].split(","))
            case "GET", ["issue", _, "transitions"]:
                return 200, {"transitions": [{"id": str(i), "to": self.status(s)} for i, s in enumerate(self.statuses)]}
            case "POST", ["issue", key, "transitions"]:
                self.issues[key].status = list(self.statuses)[int(body["transition"]["id"])]
                return 204, None
            case "POST", ["issue", key, "remotelink"] if body["object"].keys() >= {"url", "title"}:
                links = self.issues[key].links
                links[body.get("globalId", str(len(links)))] = body["object"]
                return 201, {"id": len(links)}
        return refusal(404, "No such resource.")

    def read(self, key: str, names: list[str]) -> Answer:
        children = [{"key": k, "fields": {"summary": it.summary}} for k, it in self.issues.items() if it.parent == key]
        fields = {"status": self.status(self.issues[key].status), "project": {"key": "SHOP"}, "subtasks": children}
        return 200, {"key": key, "fields": {name: fields[name] for name in names}}

    def create(self, fields: Json) -> Answer:
        parent = self.issues.get(fields["parent"]["key"])
        if fields["project"] != {"key": "SHOP"} or fields["issuetype"] != {"id": "10003"}:
            return refusal(400, "Specify a valid project and sub-task type.")
        if parent is None or parent.parent:
            return refusal(400, "Select a valid parent issue.")
        if len(fields["summary"]) > 255:
            return refusal(400, "Summary must be less than 255 characters.")
        key = f"SHOP-{len(self.issues) + 1}"
        self.issues[key] = Issue(fields["summary"], parent=fields["parent"]["key"])
        return 201, {"key": key}


class Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"{}")
        authorizations = {SCOPED_AUTHORIZATION} if self.path.startswith(GATEWAY_PATH) else AUTHORIZATIONS
        is_authorized = self.headers["Authorization"] in authorizations
        status, answer = self.server.answer(self.command, self.path.removeprefix(GATEWAY_PATH), is_authorized, body)
        self.send_response(status)
        if status == 302:
            self.send_header("Location", f"{self.server.url}/login")
        self.end_headers()
        self.wfile.write(b"" if answer is None else json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
