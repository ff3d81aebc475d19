#!/usr/bin/env python3
"""A deploy provider: it runs each commit's service.py beside the others, and has nginx weigh them."""

import json
import sys

import stack

USERS_PROBED = 20


def deploy(commit: str, production: str | None, percent: int) -> None:
    # Before the first deploy there is no other version to take the rest.
    stack.route({commit: 100} if production in (None, commit) else {commit: percent, str(production): 100 - percent})


def verify(commit: str) -> None:
    port = stack.port_of(commit)
    failures = sum(stack.get(port, f"/?user={user}")[0] != 200 for user in range(USERS_PROBED))
    if failures:
        # `message` is the only part of a failure that `status` shows to everyone.
        print(json.dumps({"message": f"{failures} of {USERS_PROBED} requests to {commit[:10]} failed"}))
        sys.exit(1)


def main() -> None:
    request = json.load(sys.stdin.buffer)
    commit, production = request["commit"], request["production"]
    match request["action"]:
        case "validate":
            # The candidate may not be approved yet, so its code is read but not run.
            compile(stack.source_of(commit), "service.py", "exec")
        case "deploy":
            deploy(commit, production, request["percent"])
        case "verify":
            verify(commit)
        case "rollback":
            stack.route({production: 100} if production else {})
        case other:
            sys.exit(f"unknown action {other}")


if __name__ == "__main__":
    main()
