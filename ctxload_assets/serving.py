"""The small servers that ctxload starts, on loopback unless the user says otherwise."""

import ipaddress
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ctxload_assets.errors import InputError

LOOPBACK = "127.0.0.1"
UI_PORT = 3000


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def free_port(preferred: int = 0) -> int:
    with suppress(OSError, OverflowError), socket.create_server((LOOPBACK, preferred)) as server:
        return int(server.getsockname()[1])
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def serving(app: Any, port: int = 0, host: str = LOOPBACK) -> Iterator[str]:
    """Serve an ASGI application in a thread, and yield its address. Port 0 takes any free one."""
    import uvicorn

    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror})", hint="Choose another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2, timeout_keep_alive=75)
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
