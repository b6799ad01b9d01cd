"""Replays `plan.json`, a load test made by ctxload. It needs only Locust:

    locust -f locustfile.py --headless --host http://localhost:8080

Add `--processes N`, or run a master and workers, to split the load. Locust counts one user per process:
it starts the plan's sessions on schedule, each with its own cookies and connections.
"""

import itertools
import json
import os
import random
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gevent
import gevent.pool
from locust import LoadTestShape, User, events, task
from locust.contrib.fasthttp import FastHttpSession
from locust.runners import MasterRunner

PLAN = json.loads(Path(os.environ.get("CTXLOAD_PLAN") or Path(__file__).with_name("plan.json")).read_bytes())
REQUESTS, EDGES = PLAN["requests"], PLAN["edges_s"]
TRACE = bool(os.environ.get("CTXLOAD_TRACE"))
TIMEOUT_S = 30
MAX_SESSIONS = 50_000
ENCODE = {"raw": str, "url": lambda text: quote(text, safe=""), "json": lambda text: json.dumps(text)[1:-1]}
SECRETS = {
    name: os.environ[value["text"]] for name, value in PLAN["values"].items() if value["kind"] == "env"
}


class Share:
    """This process's part of the test: the sessions whose number, modulo `count`, is `index`."""

    def __init__(self) -> None:
        self.index, self.count, self.zero, self.finished = 0, 1, 0.0, 0
        self.rows: list[str] = []
        self.counters: dict[str, int] = {}
        self.started = 0

    def now(self) -> float:
        return time.monotonic() - self.zero

    def flush(self) -> None:
        rows, self.rows = self.rows, []
        if rows and (folder := os.environ.get("CTXLOAD_RESULTS")):
            with Path(folder, f"{self.index}.csv").open("a") as file:
                file.write("".join(rows))


SHARE = Share()


class Session:
    def __init__(self, user: User, group: int) -> None:
        self.user, self.group = user, group
        self.number = SHARE.started * SHARE.count + SHARE.index
        SHARE.started += 1
        self.values: dict[str, str] = dict(SECRETS)
        self.clients: dict[str | None, Any] = {}

    def value(self, name: str, drawn: dict[str, str]) -> str:
        if name in self.values:
            return self.values[name]
        if name not in drawn:
            source = PLAN["values"][name]
            drawn[name] = self.draw(name, source)
            if source["per_session"]:
                self.values[name] = drawn[name]
        return drawn[name]

    def draw(self, name: str, source: dict[str, Any]) -> str:
        match source["kind"]:
            case "row":
                return str(source["choices"][self.number % len(source["choices"])])
            case "list":
                return str(random.choice(source["choices"]))
            case "counter":
                SHARE.counters[name] = SHARE.counters.get(name, -1) + 1
                return str(source["low"] + SHARE.counters[name] * SHARE.count + SHARE.index)
            case "random":
                return str(random.randint(source["low"], source["high"]))
            case "date":
                moment = int(time.time()) + source["low"]
                return time.strftime(source["text"].replace("%s", str(moment)), time.gmtime(moment))
        return str(uuid.uuid4())

    def fill(self, template: list[Any], drawn: dict[str, str]) -> str:
        """Raises KeyError for a value that no answer has given yet."""
        return "".join(
            part if isinstance(part, str) else ENCODE[part[1]](self.value(part[0], drawn))  # type: ignore[operator]
            for part in template
        )

    def client(self, host: str | None) -> Any:
        if host not in self.clients:
            base = PLAN["targets"][host] if host else str(self.user.host).rstrip("/")
            self.clients[host] = FastHttpSession(
                base,
                events.request,
                self.user,
                insecure=False,
                network_timeout=TIMEOUT_S,
                connection_timeout=TIMEOUT_S,
            )
        return self.clients[host]

    def send(self, request: int, due: float) -> None:
        recipe, drawn = PLAN["recipes"][REQUESTS["recipe"][request]], dict[str, str]()
        method, name, url = (
            REQUESTS["method"][request],
            PLAN["endpoints"][REQUESTS["endpoint"][request]],
            REQUESTS["url"][request],
        )
        headers, body, sent = {}, None, SHARE.now()
        for header, template in recipe["headers"]:
            # A token that the login will give cannot be in the login's own headers.
            with suppress(KeyError):
                headers[header] = self.fill(template, drawn)
        try:
            url = self.fill(REQUESTS["template"][request], drawn) if REQUESTS["template"][request] else url
            body = None if recipe["body"] is None else self.fill(recipe["body"], drawn)
        except KeyError as missing:
            problem = f"no answer has given the value {missing} yet"
            events.request.fire(
                request_type=method, name=name, response_time=0, response_length=0, exception=problem
            )
            self.record(request, sent, due, 0, None, problem, {"url": url})
            return
        client = self.client(REQUESTS["host"][request])
        with client.request(
            method,
            url,
            name.removeprefix(f"{method} "),
            body and body.encode(),
            True,
            headers=headers,
            allow_redirects=False,
        ) as response:
            status, expect = response.status_code or 0, recipe["expect"]
            right = status in expect if expect else 0 < status < 400 or status in REQUESTS["usual"][request]
            problem = (
                ""
                if right
                else f"status {status}"
                if status
                else f"no answer ({type(response.error).__name__})"
            )
            response.failure(problem) if problem else response.success()
        for extraction in recipe["extract"] if status else ():
            with suppress(LookupError, TypeError, ValueError):
                self.values[extraction["name"]] = extract(extraction, response, client)
        trace: dict[str, str] = {}
        if TRACE:
            shown = "; ".join(f"{header}: {value}" for header, value in headers.items())
            trace = {"url": url, "headers": shown, "body": body or "", "answer": response.text or ""}
        self.record(request, sent, due, status, response.request_meta["response_time"], problem, trace)

    def record(
        self,
        request: int,
        sent: float,
        due: float,
        status: int,
        ms: float | None,
        problem: str,
        trace: dict[str, Any],
    ) -> None:
        latency = "" if ms is None else f"{ms:.2f}"
        outcome = f"{status},{latency},{(sent - due) * 1000:.0f},{int(not problem)}"
        SHARE.rows.append(f"{sent:.3f},{self.number},{self.group},{request},{outcome}\n")
        if TRACE:
            facts = {"group": self.group, "request": request, "status": status, "ms": ms, "problem": problem}
            print(
                json.dumps({"trace": facts | {key: masked(text) for key, text in trace.items()}}), flush=True
            )

    def play(self, group: dict[str, Any], steps: range, due: float, wait_s: float) -> None:
        try:
            for request in PLAN["start"] if group["opens"][steps.start] else ():
                self.send(request, due)
                due = SHARE.now()
            for step in steps:
                due += group["think_ms"][step] / 1000 if step > steps.start else wait_s
                if due >= PLAN["end_s"]:
                    return
                if (wait := due - SHARE.now()) > 0:
                    gevent.sleep(wait)
                if REQUESTS["sent"][group["request"][step]]:
                    self.send(group["request"][step], due)
                    due = SHARE.now()
                else:
                    due += group["response_ms"][step] / 1000
        finally:
            for client in self.clients.values():
                client.client.clientpool.close()


def masked(text: str) -> str:
    for secret, encode in itertools.product(filter(None, SECRETS.values()), ENCODE.values()):
        text = text.replace(encode(secret), "***")  # type: ignore[operator]
    return text


def extract(extraction: dict[str, Any], response: Any, client: Any) -> str:
    key = extraction["key"]
    if extraction["source"] == "regex":
        found: Any = re.search(key, response.text)
        return str(found[1 if re.compile(key).groups else 0])
    if extraction["source"] == "header":
        found = response.headers[key]
        return str(found[-1] if isinstance(found, list) else found)
    if extraction["source"] == "cookie":
        return str({cookie.name: cookie.value for cookie in client.cookiejar}[key])
    found = json.loads(response.text)
    for step in extraction["path"]:
        found = found[step]
    return found if isinstance(found, str) else json.dumps(found)


def arrivals(group: dict[str, Any]) -> Iterator[tuple[float, int, range, float]]:
    """This process's sessions in order: the start, the plan's step, the pool's steps, the first wait."""
    ends, jitter = list(itertools.accumulate(group["lengths"])), PLAN["jitter"]

    def steps(session: int, skipped: int = 0) -> range:
        return range(ends[session] - group["lengths"][session] + skipped, ends[session])

    def mine(first: int, count: int) -> range:
        return range(first + (SHARE.index - first - group["phase"]) % SHARE.count, first + count, SHARE.count)

    running, number = [group["running"][n] for n in mine(0, len(group["running"]))], 0
    for step, count in enumerate(group["sessions"]):
        start, end = EDGES[step : step + 2]
        due = [
            (
                start + (end - start) * jitter[(n + group["phase"]) % len(jitter)],
                step,
                steps(n % len(ends)),
                0.0,
            )
            for n in mine(number, count)
        ]
        due += [(joins, step, steps(*at), first - joins) for joins, *at, first in running if joins < end]
        running, number = [session for session in running if session[0] >= end], number + count
        yield from sorted(due, key=lambda arrival: arrival[0])


class Replay(User):
    @task
    def replay(self) -> None:
        SHARE.zero = time.monotonic() - EDGES[0]
        SHARE.rows.append(f"{time.time() - EDGES[0]:.3f},0,0,-1,0,0,0,1\n")
        self.sessions = gevent.pool.Pool(MAX_SESSIONS)
        self.groups = gevent.pool.Group()
        for group in PLAN["groups"]:
            self.groups.spawn(self.start_sessions, group)
        while self.groups or self.sessions or (SHARE.now() < PLAN["end_s"] and not TRACE):
            SHARE.flush()
            gevent.sleep(0.2)
        SHARE.flush()
        self.environment.runner.send_message("finished")
        gevent.sleep(86_400)

    def start_sessions(self, group: dict[str, Any]) -> None:
        active = gevent.pool.Group()
        for due, step, steps, wait_s in arrivals(group):
            if due >= PLAN["end_s"]:
                return
            gevent.sleep(max(0, due - SHARE.now()))
            # In the closed model, a session waits for one of the group's users to be free.
            users = max(1, (group["users"][step] + SHARE.count - 1 - SHARE.index) // SHARE.count)
            while PLAN["model"] == "closed" and len(active) >= users:
                gevent.wait(list(active), count=1)
                due = SHARE.now()
            if due < PLAN["end_s"]:
                active.add(self.sessions.spawn(self.play, group, steps, due, wait_s))

    def play(self, group: dict[str, Any], steps: range, due: float, wait_s: float) -> None:
        Session(self, group["id"]).play(group, steps, due, wait_s)

    def on_stop(self) -> None:
        self.groups.kill()
        self.sessions.kill()
        SHARE.flush()


class UntilFinished(LoadTestShape):
    def reset_time(self) -> None:
        """A test starts: tell each worker which sessions are its own."""
        super().reset_time()  # type: ignore[no-untyped-call]
        SHARE.finished = 0
        if isinstance(self.runner, MasterRunner):
            SHARE.count = len(self.runner.clients)
            for index, worker in enumerate(self.runner.clients):
                self.runner.send_message("share", (index, SHARE.count), worker)  # type: ignore[arg-type]

    def tick(self) -> tuple[int, float] | None:
        overdue = self.get_run_time() > PLAN["end_s"] - EDGES[0] + 3 * TIMEOUT_S  # type: ignore[no-untyped-call]
        return None if SHARE.finished >= SHARE.count or overdue else (SHARE.count, SHARE.count)


def on_init(environment: Any, **_: Any) -> None:
    def take_share(msg: Any, **_: Any) -> None:
        SHARE.index, SHARE.count = msg.data

    def count_finished(**_: Any) -> None:
        SHARE.finished += 1

    environment.runner.register_message("share", take_share)
    environment.runner.register_message("finished", count_finished)


events.init.add_listener(on_init)  # type: ignore[no-untyped-call]
