"""The loopback servers that drivers are tried on."""

import asyncio
import gzip
import socket
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response

from ctxload_assets.serving import LOOPBACK, free_port
from ctxload_tests.support import wait_for

PAGE = '<p>žluťoučký <input name="csrf" value="a&b ${x}"> <b>one\r\nX-Injected: two</b>'
DOCUMENT = '{"items": [{"id": 7}, {"id": 9007199254740993}], "name": "é\\"", "flags": [true, null]}'
STALLED = 12


@dataclass(frozen=True)
class Seen:
    time: float
    method: str
    url: str
    headers: Headers
    body: str


class Recorder:
    """An ASGI application that keeps every request. A path's first segment says how it answers."""

    def __init__(self):
        self.seen = []
        self.busy, self.most_busy = Counter(), Counter()

    def at(self, path):
        return [seen for seen in self.seen if seen.url.partition("?")[0] == path]

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        path = scope["raw_path"].decode()
        query = scope["query_string"].decode()
        url, body = path + "?" * bool(query) + query, (await request.body()).decode()
        self.seen.append(Seen(time.time(), request.method, url, request.headers, body))
        self.busy[path] += 1
        self.most_busy[path] = max(self.most_busy[path], self.busy[path])
        response = await self.answer(request, *path.split("/")[1:3])
        self.busy[path] -= 1
        await response(scope, receive, send)

    async def answer(self, request, kind, detail=""):
        match kind:
            case "page":
                headers = {"X-Token": "from header", "Content-Encoding": "gzip"}
                return Response(gzip.compress(PAGE.encode()), headers=headers, media_type="text/html")
            case "document":
                return Response(DOCUMENT, 422, media_type="application/json")
            case "cookie":
                return Response(headers={"Set-Cookie": f"visit=v{len(self.seen)}; Path=/"})
            case "status":
                return Response(status_code=int(detail), headers={"Location": "/followed"})
            case "slow":
                await asyncio.sleep(0.5)
            case "stall":
                # Only a driver that keeps arriving gets any answer.
                while len(self.at("/stall")) < STALLED and not await request.is_disconnected():
                    await asyncio.sleep(0.02)
            case "silent":
                await request.receive()
        return Response("ok")


def listening(port):
    with socket.socket() as client:
        return client.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def nginx(folder, upstream):
    """A proxy that writes `access.log` in `folder`. Yields its address."""
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            access_log access.log combined;
            server {{ listen {LOOPBACK}:{port}; location / {{ proxy_pass {upstream}; }} }}
        }}""")
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_for(lambda: listening(port))
            yield f"http://{LOOPBACK}:{port}"
        finally:
            process.terminate()
