#!/usr/bin/env python3
"""nginx and the versions of the service behind it, on loopback. All their files are in $SHOP_STATE.

stack.py up     starts nginx on a free port and prints its address
stack.py down   stops nginx and every version
"""

import fcntl
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

HOST = "127.0.0.1"
PATIENCE_SECONDS = 60

CONFIGURATION = """
daemon off;
worker_processes 1;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    {upstream}
    server {{
        listen {host}:{port};
        location = /worker {{ return 200 $pid; }}
        location / {{ {answer} }}
    }}
}}
"""


def home(name: str) -> Path:
    """The directory of nginx, or of the version with this commit."""
    if not os.environ.get("SHOP_STATE"):
        sys.exit("Set SHOP_STATE to a directory for nginx's and the service's files.")
    return Path(os.environ["SHOP_STATE"], name).absolute()


def port_of(name: str) -> int:
    return int((home(name) / "port").read_text())


def get(port: int, path: str) -> tuple[int, str]:
    """The status and the body; status 0 if there is no answer."""
    connection = http.client.HTTPConnection(HOST, port, timeout=20)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, http.client.HTTPException):
        return 0, ""
    finally:
        connection.close()


def wait_until(is_so: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting until {what}.")
        time.sleep(0.02)


def is_running(name: str) -> bool:
    """A process holds the lock on its pid file for life, so a pid that was given to another is never signalled."""
    try:
        with (home(name) / "process").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def launch(name: str, command: list[str], *descriptors: int) -> None:
    with (home(name) / "process").open("w") as pid_file, (home(name) / "log").open("a") as log:
        fcntl.flock(pid_file, fcntl.LOCK_EX)
        # In a session of its own it outlives the provider, even one that is ended for taking too long.
        process = subprocess.Popen(
            command,
            cwd=home(name),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[pid_file.fileno(), *descriptors],
            start_new_session=True,
        )
        pid_file.write(str(process.pid))


def send(name: str, number: signal.Signals) -> None:
    os.kill(int((home(name) / "process").read_text()), number)


def stop(name: str) -> None:
    if is_running(name):
        send(name, signal.SIGTERM)
        wait_until(lambda: not is_running(name), f"{name} stops")


def versions() -> list[str]:
    return [file.parent.name for file in home("").glob("*/process") if file.parent.name != "nginx"]


def source_of(commit: str) -> bytes:
    return subprocess.run(["git", "show", f"{commit}:service.py"], check=True, stdout=subprocess.PIPE).stdout


def start_version(commit: str) -> None:
    if is_running(commit):
        return
    home(commit).mkdir(exist_ok=True)
    (home(commit) / "service.py").write_bytes(source_of(commit))
    with socket.create_server((HOST, 0)) as listener:
        (home(commit) / "port").write_text(str(listener.getsockname()[1]))
        command = [sys.executable, "service.py", str(listener.fileno()), commit, str(home("flags"))]
        launch(commit, command, listener.fileno())
    if get(port_of(commit), "/")[0] == 0:
        sys.exit(f"{commit[:10]} does not answer; see {home(commit) / 'log'}")


def configure(weights: dict[str, int]) -> None:
    # nginx would otherwise hide a failing version by passing its requests on to the other.
    servers = " ".join(f"server {HOST}:{port_of(it)} weight={weight} max_fails=0;" for it, weight in weights.items())
    proxy = "proxy_pass http://shop; proxy_next_upstream off; proxy_buffering off;"
    upstream, answer = (f"upstream shop {{ {servers} }}", proxy) if weights else ("", "return 503;")
    text = CONFIGURATION.format(upstream=upstream, answer=answer, host=HOST, port=port_of("nginx"))
    (home("nginx") / "nginx.conf").write_text(text)


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def route(weights: dict[str, int]) -> None:
    """Returns once every new request is shared out by these weights. Versions that get none are stopped."""
    if not is_running("nginx"):
        sys.exit("nginx is not running. Start it with `scripts/stack.py up`.")
    weights = {commit: weight for commit, weight in weights.items() if weight > 0}
    for commit in weights:
        start_version(commit)
    configure(weights)
    old_worker = int(get(port_of("nginx"), "/worker")[1])
    send("nginx", signal.SIGHUP)
    wait_until(lambda: not exists(old_worker), "nginx has reloaded")
    for commit in set(versions()) - set(weights):
        stop(commit)


def up() -> None:
    if not is_running("nginx"):
        # Debian keeps it where a plain user's PATH does not reach.
        nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or sys.exit("Install nginx first.")
        home("nginx").mkdir(parents=True, exist_ok=True)
        with socket.create_server((HOST, 0)) as probe:
            (home("nginx") / "port").write_text(str(probe.getsockname()[1]))
        configure({})
        launch("nginx", [nginx, "-p", str(home("nginx")), "-c", "nginx.conf", "-e", "stderr"])
        wait_until(lambda: not is_running("nginx") or get(port_of("nginx"), "/worker")[0] == 200, "nginx answers")
        if not is_running("nginx"):
            sys.exit((home("nginx") / "log").read_text())
    print(f"http://{HOST}:{port_of('nginx')}/")


def down() -> None:
    for name in ["nginx", *versions()]:
        stop(name)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["up"]:
            up()
        case ["down"]:
            down()
        case _:
            sys.exit(__doc__)
