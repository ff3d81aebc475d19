"""The service being deployed. Usage: service.py LISTENING_FD VERSION FLAGS_DIRECTORY"""

import json
import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


def is_released(task: str, user: int) -> bool:
    """A user who has a feature keeps it as the share grows. With no flag file, nobody has it."""
    try:
        return user % 100 < int(Path(sys.argv[3], task).read_text())
    except (OSError, ValueError):
        return False


def greeting(user: int) -> str:
    return "Hello"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        user = parse_qs(urlsplit(self.path).query).get("user", ["0"])[0]
        try:
            status, body = 200, {"greeting": greeting(int(user) if user.isdecimal() else 0)}
        except Exception as error:
            status, body = 500, {"error": str(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"version": sys.argv[2], **body}).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.socket = socket.socket(fileno=int(sys.argv[1]))
    server.serve_forever()
