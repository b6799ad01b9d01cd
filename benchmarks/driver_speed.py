"""Requests per CPU-second of the generated Locust and k6 tests, beside minimal hand-written ones.

    python benchmarks/driver_speed.py

Needs nginx and k6 on the PATH. All load goes to an nginx that this script starts on loopback. A generated
test runs as `ctxload run` starts it, result rows included, and the minimal one with the same options.
Start-up is left out: requests and CPU time are both read at the two ends of a steady stretch.
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

import psutil  # type: ignore[import-untyped]

from ctxload_assets.actions.tailor import write_plan
from ctxload_assets.drivers.base import Launch
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.serving import LOOPBACK, free_port
from ctxload_assets.tailor.plan import GroupPlan, Plan, Recipe, Requests

TARGET_RATIO = 0.8
URLS, POOL_SESSIONS, PLAN_S = 200, 500, 120
MINIMAL = {
    "locust": """
from locust import FastHttpUser, constant, task

class Visitor(FastHttpUser):
    wait_time = constant({think_s})

    @task
    def visit(self):
        self.client.get("/product/1")
""",
    "k6": """
import http from "k6/http";
import {{ sleep }} from "k6";

export const options = {{ stages: [{{ duration: "1s", target: {users} }}, {{ duration: "2m", target: {users} }}] }};

export default function () {{
  http.get(__ENV.TARGET + "/product/1");
  {sleep}
}}
""",
}


@dataclass(frozen=True)
class Load:
    name: str
    users: int
    think_s: float


LOADS = (Load("flat out", 20, 0), Load("thinking", 1000, 1))


def plan_for(load: Load, length: int) -> Plan:
    """Users who think arrive in the open model at the minimal test's rate. Flat out, it is the closed one."""
    rng, steps = random.Random(0), POOL_SESSIONS * length
    per_s = round(load.users / load.think_s / length) if load.think_s else 30_000 // length
    group = GroupPlan(
        id=0,
        name="visitors",
        users=[load.users] * PLAN_S,
        sessions=[per_s] * PLAN_S,
        phase=0,
        running=[],
        lengths=[length] * POOL_SESSIONS,
        request=[rng.randrange(URLS) for _ in range(steps)],
        think_ms=[round(1000 * load.think_s)] * steps,
        response_ms=[0] * steps,
        opens=[0] * steps,
    )
    alike: dict[str, object] = {
        "method": "GET",
        "template": None,
        "recipe": 0,
        "endpoint": 0,
        "host": None,
        "usual": [],
        "sent": True,
    }
    columns = {name: [value] * URLS for name, value in alike.items()}
    return Plan(
        name="speed",
        seed=0,
        timezone="UTC",
        model="open" if load.think_s else "closed",
        edges_s=list(range(PLAN_S + 1)),
        end_s=PLAN_S,
        clock=[(0, 0)],
        gates=[],
        break_if=[],
        collect=[],
        endpoints=["GET /product/{id}"],
        start=[],
        skipped=[],
        targets={},
        values={},
        recipes=[Recipe()],
        jitter=[rng.random() for _ in range(4099)],
        requests=Requests.model_validate({"url": [f"/product/{n}" for n in range(URLS)], **columns}),
        groups=[group],
    )


@contextmanager
def running(command: list[str], folder: Path, **env: str) -> Iterator[psutil.Process]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | env, stdin=quiet, stdout=quiet, stderr=quiet
    ) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.kill()


@contextmanager
def nginx(folder: Path) -> Iterator[str]:
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{ worker_connections 8000; }}
        http {{
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            access_log off;
            server {{
                listen {LOOPBACK}:{port} backlog=4096;
                location / {{ return 200 "{"x" * 1000}"; }}
                location = /status {{ stub_status; }}
            }}
        }}""")
    with running(["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"], folder):
        time.sleep(1)
        yield f"http://{LOOPBACK}:{port}"


def served(target: str) -> int:
    with urlopen(f"{target}/status") as answer:
        return int(answer.read().splitlines()[2].split()[2])


def command_for(driver: str, load: Load, length: int | None, folder: Path, target: str) -> list[str]:
    """The generated test with sessions of `length` requests, or the minimal one for None."""
    write_plan(plan_for(load, length or 1), folder)
    command = DRIVERS[driver].command(Launch(folder / driver, target, folder))
    if length is None:
        sleep = f"sleep({load.think_s});" if load.think_s else ""
        script = MINIMAL[driver].format(users=load.users, think_s=load.think_s, sleep=sleep)
        (folder / driver / DRIVERS[driver].files[0]).write_text(script)
        command += ["--users", str(load.users), "--spawn-rate", str(load.users)] if driver == "locust" else []
    return command


def speed(driver: str, load: Load, length: int | None, target: str, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as name:
        command, before = command_for(driver, load, length, Path(name), target), served(target)
        with running(command, Path(name), CTXLOAD_RESULTS=name) as process:
            deadline = time.monotonic() + 60
            while served(target) < before + 1000:
                if time.monotonic() > deadline:
                    raise SystemExit(f"This sends nothing: {' '.join(command)}")
                time.sleep(0.2)
            time.sleep(1 + load.think_s * (length or 1))
            requests, cpu_s = served(target), sum(process.cpu_times()[:2])
            time.sleep(seconds)
            return float((served(target) - requests) / (sum(process.cpu_times()[:2]) - cpu_s))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--drivers", nargs="+", default=list(MINIMAL), choices=list(MINIMAL))
    parser.add_argument("--length", type=int, default=6, help="requests per session; the demo has about 6")
    parser.add_argument("--seconds", type=float, default=4, help="the steady stretch of each run")
    parser.add_argument("--rounds", type=int, default=5, help="pairs of runs; medians are shown")
    options = parser.parse_args()
    print(
        f"Requests per CPU-second, with {options.length} requests per session. The target is {TARGET_RATIO}."
    )
    print(f"{'driver':8}{'load':10}{'minimal':>9}{'generated':>11}{'ratio':>7}  range")
    with tempfile.TemporaryDirectory() as scratch, nginx(Path(scratch)) as target:
        for driver, load in ((driver, load) for driver in options.drivers for load in LOADS):
            pairs = [
                [speed(driver, load, length, target, options.seconds) for length in (None, options.length)]
                for _ in range(options.rounds)
            ]
            minimal, generated = map(statistics.median, zip(*pairs, strict=True))
            ratios = sorted(ours / theirs for theirs, ours in pairs)
            figures = f"{minimal:9,.0f}{generated:11,.0f}{statistics.median(ratios):7.2f}"
            print(f"{driver:8}{load.name:10}{figures}  {ratios[0]:.2f} to {ratios[-1]:.2f}", flush=True)


if __name__ == "__main__":
    main()
