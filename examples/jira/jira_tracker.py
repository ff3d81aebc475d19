#!/usr/bin/env python3
"""A tracker provider for Jira Cloud and Data Center, through version 2 of the REST API.

[task]
command = "scripts/jira_tracker.py"

JIRA_URL    the site, such as https://example.atlassian.net
JIRA_TOKEN  an API token (Cloud) or a personal access token (Data Center)
JIRA_USER   the token's email address, for Cloud only
JIRA_API_URL  for a scoped token only: https://api.atlassian.com/ex/jira/CLOUD_ID
"""

import base64
import json
import os
import re
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

Json = dict[str, Any]

# For each state: the statuses that suit it, best first, and a category whose other statuses may be used instead.
# "done" is never such a category, since it holds both finished and rejected work. Edit these to fit your board.
STATUSES: dict[str, tuple[list[str], str | None]] = {
    "development": (["In Progress"], "indeterminate"),
    "review": (["In Review", "Code Review", "In Progress"], "indeterminate"),
    "merged": (["Merged", "Done", "완료"], None),
    "deployed": (["Deployed", "Done", "완료"], None),
    "released": (["Released", "Done", "완료"], None),
    "cancelled": (["Cancelled", "Canceled", "Won't Do", "취소", "Done", "완료"], None),
}
ISSUE_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*-[0-9]+")
LONGEST_SUMMARY = 255
TIMEOUT_SECONDS = 20


class JiraError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token along, to whatever host it names."""

    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


class Jira:
    def __init__(self) -> None:
        self.site, token, user = (os.environ.get(f"JIRA_{name}", "").strip() for name in ("URL", "TOKEN", "USER"))
        if not self.site or not token:
            raise JiraError("Set JIRA_URL and JIRA_TOKEN, and for Jira Cloud JIRA_USER.")
        self.site = self.site.rstrip("/")
        # A scoped token works only through Atlassian's gateway, while links must still lead to the site.
        self.api_url = os.environ.get("JIRA_API_URL", "").strip().rstrip("/") or self.site
        for name, url in [("JIRA_URL", self.site), ("JIRA_API_URL", self.api_url)]:
            address = urllib.parse.urlsplit(url)
            if address.scheme != "https" and (address.scheme, address.hostname) != ("http", "127.0.0.1"):
                raise JiraError(f"{name} must begin with https://, or the token would travel in the clear.")
        basic = base64.b64encode(f"{user}:{token}".encode()).decode()
        self.authorization = f"Basic {basic}" if user else f"Bearer {token}"

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        headers = {
            "Authorization": self.authorization,
            "Accept": "application/json",
            "Content-Type": "application/json",
        }
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.api_url}/rest/api/2/{path}", data, headers, method=method)
        try:
            with urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
                answer: Json = json.loads(response.read() or b"{}")
                return answer
        except urllib.error.HTTPError as error:
            said = error.read(300).decode(errors="replace")
            if error.code == 401 and self.api_url == self.site:
                said += (
                    " A scoped token needs JIRA_API_URL=https://api.atlassian.com/ex/jira/CLOUD_ID;"
                    f" {self.site}/_edge/tenant_info shows the id."
                )
            raise JiraError(f"Jira answered {error.code} to {method} {path}: {said}", error.code) from None
        except OSError as error:
            raise JiraError(f"Jira cannot be reached: {error}") from None
        except json.JSONDecodeError:
            raise JiraError(f"{self.api_url} did not answer with JSON. Is that URL right?") from None

    def fields(self, key: str, names: str) -> Json:
        if not ISSUE_KEY.fullmatch(key):
            raise JiraError(f"{key!r} is not an issue's key.", 404)
        fields: Json = self.call("GET", f"issue/{key}?fields={names}")["fields"]
        return fields


def get(jira: Jira, request: Json) -> Json:
    try:
        status = jira.fields(request["task"], "status")["status"]
    except JiraError as error:
        if error.status != 404:
            raise
        # Jira also says 404 of an issue that the caller may not see, so a bad token would look like an unknown Task.
        jira.call("GET", "myself")
        return {"state": "unknown"}
    return {"state": "closed" if status["statusCategory"]["key"] == "done" else "open"}


def link(jira: Jira, request: Json) -> Json:
    task = jira.fields(request["task"], "project,subtasks")
    tag = f"[{request['subtask']}]"
    key = next((sub["key"] for sub in task["subtasks"] if sub["fields"]["summary"].startswith(tag)), None)
    if key is None:
        project = task["project"]["key"]
        kinds = [kind for kind in jira.call("GET", f"project/{project}")["issueTypes"] if kind["subtask"]]
        if not kinds:
            raise JiraError(f"The project {project} has no sub-task type.")
        fields = {
            "project": {"key": project},
            "parent": {"key": request["task"]},
            "issuetype": {"id": kinds[0]["id"]},
            "summary": f"{tag} {request['title']}"[:LONGEST_SUMMARY],
        }
        key = jira.call("POST", "issue", {"fields": fields})["key"]
    move(jira, key, "development")
    return {"item": key, "url": f"{jira.site}/browse/{key}"}


def update(jira: Jira, request: Json) -> Json:
    item = request["item"]
    # The item's key comes from a record that anyone who can push can rewrite.
    if all(sub["key"] != item for sub in jira.fields(request["task"], "subtasks")["subtasks"]):
        raise JiraError(f"{item} is not a sub-task of {request['task']}.")
    if review := request.get("review"):
        # A link with the same globalId is updated rather than added.
        jira.call(
            "POST", f"issue/{item}/remotelink", {"globalId": review, "object": {"url": review, "title": "Review"}}
        )
    move(jira, item, request["state"])
    return {}


def move(jira: Jira, key: str, state: str) -> None:
    names, category = STATUSES[state]
    wanted = [name.casefold() for name in names]

    def rank(status: Json) -> int | None:
        name = status["name"].casefold()
        if name in wanted:
            return wanted.index(name)
        return len(wanted) if status["statusCategory"]["key"] == category else None

    staying = (None, jira.fields(key, "status")["status"])
    moves = [(it["id"], it["to"]) for it in jira.call("GET", f"issue/{key}/transitions")["transitions"]]
    ranked = [(place, transition) for transition, status in [staying, *moves] if (place := rank(status)) is not None]
    if not ranked:
        raise JiraError(f"{key} has no transition that suits the state {state!r}. Edit STATUSES in this script.")
    _, transition = min(ranked, key=lambda choice: choice[0])
    if transition is not None:
        jira.call("POST", f"issue/{key}/transitions", {"transition": {"id": transition}})


def main() -> None:
    request = json.load(sys.stdin.buffer)
    try:
        print(json.dumps({"get": get, "link": link, "update": update}[request["action"]](Jira(), request)))
    except JiraError as error:
        if error.status:
            # `status` shows `message` to everyone, so it omits the text of Jira's response.
            print(json.dumps({"message": f"Jira answered {error.status}."}))
        sys.exit(str(error))


if __name__ == "__main__":
    main()
