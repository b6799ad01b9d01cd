"""Replays `plan.json`, a load test made by ctxload. It needs only Locust:

    locust -f locustfile.py --headless --host http://localhost:8080

Add `--processes N`, or run a master and workers, to split the load. Locust counts one user per process:
it starts the plan's sessions on schedule, each with its own cookies and connections.
"""

import bisect
import functools
import itertools
import json
import logging
import math
import os
import random
import re
import signal
import ssl
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.cookiejar import CookieJar
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import Request

import gevent
import gevent.event
import gevent.pool
import gevent.socket
import locust
from geventhttpclient.client import HTTPClient
from geventhttpclient.useragent import CompatResponse
from locust.runners import MasterRunner

PLAN = json.loads(Path(os.environ.get("CTXLOAD_PLAN") or Path(__file__).with_name("plan.json")).read_bytes())
REQUESTS, EDGES, END_S, CLOSED = PLAN["requests"], PLAN["edges_s"], PLAN["end_s"], PLAN["model"] == "closed"
TRACE, TIMEOUT_S = bool(os.environ.get("CTXLOAD_TRACE")), float(os.environ.get("CTXLOAD_TIMEOUT_S") or 30)
MAX_SESSIONS, GRAIN_S = 50_000, 0.005
EVENTS: Any = locust.events
ENCODE: dict[str, Callable[[str], str]] = {
    "raw": str,
    "url": lambda text: quote(text, safe=""),
    "json": lambda text: json.dumps(text)[1:-1],
}
try:
    SECRETS = {name: os.environ[it["text"]] for name, it in PLAN["values"].items() if it["kind"] == "env"}
except KeyError as unset:
    sys.exit(f"The variable {unset.args[0]} is not set. The annotations take a value from it.")
# Every session connects anew. It would be costly to load the certificates and look up the host each time.
TLS: Any = functools.cache(ssl.create_default_context)
LOOK_UP = gevent.socket.getaddrinfo = functools.cache(gevent.socket.getaddrinfo)


class Session:
    def __init__(self, share: "Replay", group: dict[str, Any]) -> None:
        self.share, self.group, self.number = share, group, next(share.numbers)
        self.values, self.jar, self.clients = dict(SECRETS), CookieJar(), dict[str, HTTPClient]()

    def draw(self, name: str, source: dict[str, Any]) -> object:
        match source["kind"]:
            case "row":
                return source["choices"][self.number % len(source["choices"])]
            case "list":
                return random.choice(source["choices"])
            case "counter":
                return source["low"] + next(self.share.counters[name])
            case "random":
                return random.randint(source["low"], source["high"])
            case "date":
                moment = int(time.time()) + source["low"]
                return time.strftime(source["text"].replace("%s", str(moment)), time.gmtime(moment))
        return uuid.uuid4()

    def value(self, name: str, drawn: dict[str, str]) -> str:
        """Raises KeyError for a value that no answer has given yet."""
        if name not in self.values and name not in drawn:
            source = PLAN["values"][name]
            (self.values if source["per_session"] else drawn)[name] = str(self.draw(name, source))
        return self.values[name] if name in self.values else drawn[name]

    def fill(self, parts: list[Any], drawn: dict[str, str]) -> str:
        return "".join(it if isinstance(it, str) else ENCODE[it[1]](self.value(it[0], drawn)) for it in parts)

    def fetch(self, method: str, host: str | None, url: str, body: str, headers: dict[str, str]) -> Any:
        """Uses the client under FastHttpUser directly, which sends the URL as it is and follows no redirect."""
        base = PLAN["targets"][host] if host else self.share.target
        if base not in self.clients:
            limits: dict[str, Any] = {"connection_timeout": TIMEOUT_S, "network_timeout": TIMEOUT_S}
            self.clients[base] = HTTPClient.from_url(base, ssl_context_factory=TLS, **limits)
        url, headers = "/" + url.lstrip("/"), {"Accept-Encoding": "gzip, deflate, br", **headers}
        if self.jar:
            self.jar.add_cookie_header(asked := Request(base + url))
            if cookies := asked.get_header("Cookie"):
                headers["Cookie"] = f"{headers['Cookie']}; {cookies}" if "Cookie" in headers else cookies
        answer = self.clients[base].request(method, urlsplit(base).path + url, body, headers)
        response: Any = CompatResponse(answer)
        if "set-cookie" in response.headers:
            self.jar.extract_cookies(response, Request(base + url))
        return response

    def send(self, request: int, due: float) -> None:
        recipe, template = PLAN["recipes"][REQUESTS["recipe"][request]], REQUESTS["template"][request]
        method, url, body = REQUESTS["method"][request], REQUESTS["url"][request], ""
        drawn, headers, sent = dict[str, str](), dict[str, str](), self.share.now()
        status, content, ms = 0, b"", None
        for header, parts in recipe["headers"]:
            # A token that the login will give cannot be in the login's own headers.
            with suppress(KeyError):
                line = re.sub(r"[\x00-\x1f\x7f]+", " ", self.fill(parts, drawn)).strip()
                headers[header] = line.encode(errors="replace").decode("latin-1")
        try:
            url = self.fill(template, drawn) if template else url
            body = self.fill(recipe["body"] or [], drawn)
        except KeyError as missing:
            problem = f"no answer has given the value {missing} yet"
        else:
            try:
                response = self.fetch(method, REQUESTS["host"][request], url, body, headers)
                content, status, expect = response.content, response.status_code, recipe["expect"]
                right = status in expect if expect else status < 400 or status in REQUESTS["usual"][request]
                problem = "" if right else f"status {status}"
            except Exception as error:
                # Only the kind, because the message may quote a secret.
                problem = f"no answer ({type(error).__name__})"
            ms = (self.share.now() - sent) * 1000
        name = PLAN["endpoints"][REQUESTS["endpoint"][request]].removeprefix(f"{method} ")
        figures = {"response_time": ms, "response_length": len(content)}
        EVENTS.request.fire(request_type=method, name=name, exception=problem or None, **figures)
        latency = "" if ms is None else f"{ms:.2f}"
        outcome = f"{status},{latency},{(sent - due) * 1000:.0f},{int(not problem)}"
        self.share.rows.append(f"{sent:.3f},{self.number},{self.group['id']},{request},{outcome}\n")
        for extraction in recipe["extract"] if status else ():
            with suppress(LookupError, TypeError, ValueError):
                self.values[extraction["name"]] = extract(extraction, response, self.jar)
        if TRACE:
            shown = "; ".join(f"{header}: {value}" for header, value in headers.items())
            texts = {"url": url, "headers": shown, "body": body, "answer": content.decode(errors="replace")}
            texts["timing"] = ", ".join(response.headers.getlist("server-timing")) if status else ""
            trace: dict[str, Any] = {key: masked(text) for key, text in texts.items()}
            trace.update(group=self.group["id"], request=request, status=status, ms=ms, problem=problem)
            print(json.dumps({"trace": trace}), flush=True)

    def play(self, steps: range, due: float, wait_s: float) -> None:
        group, share = self.group, self.share
        try:
            for request in PLAN["start"] if group["opens"][steps.start] else ():
                if share.reach(due):
                    self.send(request, due)
                    due = share.now()
            for step in steps:
                due += group["think_ms"][step] / 1000 if step > steps.start else wait_s
                if not share.reach(due):
                    return
                if REQUESTS["sent"][group["request"][step]]:
                    self.send(group["request"][step], due)
                    due = share.now()
                else:
                    due += group["response_ms"][step] / 1000
        finally:
            for client in self.clients.values():
                client.close()


def masked(text: str) -> str:
    for secret, encode in itertools.product(filter(None, map(str.strip, SECRETS.values())), ENCODE.values()):
        text = text.replace(encode(secret), "***")
    return text


def extract(extraction: dict[str, Any], response: Any, jar: CookieJar) -> str:
    source, key = extraction["source"], extraction["key"]
    if source == "header":
        found: Any = response.headers[key]
        return found if isinstance(found, str) else ", ".join(found)
    if source == "cookie":
        return {cookie.name: cookie.value or "" for cookie in jar}[key]
    charset = re.search(r"charset=\"?([\w-]+)", str(response.headers.get("content-type")))
    text = response.content.decode(charset[1] if charset else "utf-8", "replace")
    if source == "regex":
        found = re.search(key, text)
        # A group that took no part is None, which `join` refuses.
        return "".join(found[min(1, re.compile(key).groups)])
    found = functools.reduce(lambda node, step: node[step], extraction["path"], json.loads(text))
    return found if isinstance(found, str) else json.dumps(found, separators=(",", ":"))


class Replay(locust.User):
    """This process's share of the test: number `index` of `count`."""

    index, count = 0, 1

    def on_start(self) -> None:
        self.target, self.zero = str(self.host).rstrip("/"), time.monotonic() - EDGES[0]
        self.rows = [f"{time.time() - EDGES[0]:.3f},0,0,-1,0,0,0,1\n"]
        self.numbers = itertools.count(self.index, self.count)
        self.counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(self.index, self.count))
        self.sessions, self.groups = gevent.pool.Pool(MAX_SESSIONS), gevent.pool.Group()
        for group in PLAN["groups"]:
            self.groups.spawn(self.start_sessions, group)

    @locust.task
    def replay(self) -> None:
        while self.groups or self.sessions or (self.now() < END_S and not TRACE):
            self.flush()
            LOOK_UP.cache_clear()
            gevent.sleep(0.25)
        self.flush()
        self.environment.runner.send_message("finished")
        gevent.event.Event().wait()

    def on_stop(self) -> None:
        self.groups.kill()
        self.sessions.kill()
        self.flush()

    def flush(self) -> None:
        rows, self.rows = self.rows, []
        if rows and (folder := os.environ.get("CTXLOAD_RESULTS")):
            with Path(folder, f"{self.index}.csv").open("a") as file:
                file.write("".join(rows))

    def now(self) -> float:
        return float(time.monotonic() - self.zero)

    def reach(self, due: float) -> bool:
        """Waits until `due`. False if the test is over by then."""
        if (until := min(due, END_S)) > self.now():
            # Waking the process is costly, so all that is due within a few milliseconds wakes together.
            gevent.sleep(math.ceil(until / GRAIN_S) * GRAIN_S - self.now())
        return bool(max(due, self.now()) < END_S)

    def my_users(self, group: dict[str, Any]) -> int:
        users = group["users"][bisect.bisect(EDGES, self.now(), 1, len(EDGES) - 1) - 1]
        return max(1, len(range((self.index - group["phase"]) % self.count, math.ceil(users), self.count)))

    def arrivals(self, group: dict[str, Any]) -> Iterator[tuple[float, int, int, float]]:
        """This share's sessions in order: the start, the place in the pool, the first step, the wait for it."""
        jitter, phase, first = PLAN["jitter"], group["phase"], 0
        running = [(joins, at, skipped, sent - joins) for joins, at, skipped, sent in group["running"]]
        for step, (start, end) in enumerate(itertools.pairwise(EDGES)):
            joining = enumerate(running if start <= 0 else ())
            due = [(n, it) for n, it in joining if it[0] < end and (it[0] >= start or not step)]
            for n in range(first, first := first + group["sessions"][step]):
                due.append((n, (start + (end - start) * jitter[(n + phase) % len(jitter)], n, 0, 0.0)))
            # A closed group's sessions go to its users in turn, and its users to the shares.
            users = max(1, math.ceil(group["users"][step])) if CLOSED else sys.maxsize
            yield from sorted(arrival for n, arrival in due if (n % users + phase) % self.count == self.index)

    def start_sessions(self, group: dict[str, Any]) -> None:
        firsts, active, freed = [0, *itertools.accumulate(group["lengths"])], gevent.pool.Group(), -math.inf
        ended = gevent.event.Event()
        for due, n, skipped, wait_s in self.arrivals(group):
            while self.reach(due) and CLOSED and len(active) >= self.my_users(group):
                ended.clear()
                ended.wait(0.1)
                freed = self.now()
            if max(due, self.now()) >= END_S:
                return
            steps = range(firsts[(at := n % len(group["lengths"]))] + skipped, firsts[at + 1])
            session = self.sessions.spawn(Session(self, group).play, steps, max(due, freed), wait_s)
            if CLOSED:
                active.add(session)
                session.rawlink(lambda _: ended.set())


class UntilFinished(locust.LoadTestShape):
    unfinished = shares = 0

    def reset_time(self) -> None:
        """A test starts: tell each worker which share is its own."""
        runner: Any = self.runner
        workers = runner.clients.ready if isinstance(runner, MasterRunner) else []
        self.start_time, self.shares = time.perf_counter(), len(workers) or 1
        UntilFinished.unfinished = self.shares
        for index, worker in enumerate(workers):
            runner.send_message("share", (index, len(workers)), worker.id)

    def tick(self) -> tuple[int, float] | None:
        runner: Any = self.runner
        if not re.match("https?://[^/]", runner.environment.host or ""):
            logging.error("No target. Give one like this: --host http://localhost:8080")
        elif time.perf_counter() - self.start_time > END_S - EDGES[0] + 3 * TIMEOUT_S + 10:
            logging.error("A worker did not finish its share of the test.")
        else:
            return (self.shares, self.shares) if self.unfinished else None
        runner.environment.process_exit_code = 2
        return None


def on_init(environment: Any, **_: Any) -> None:
    def take_share(msg: Any, **_: Any) -> None:
        Replay.index, Replay.count = msg.data

    def count_finished(**_: Any) -> None:
        UntilFinished.unfinished -= 1

    environment.runner.register_message("share", take_share)
    environment.runner.register_message("finished", count_finished)
    # With a shape and --headless, Locust sets its own handler only after the test.
    gevent.signal_handler(signal.SIGTERM, environment.runner.quit)


EVENTS.init.add_listener(on_init)
