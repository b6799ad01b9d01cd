"""Each driver's folder, copied away and run with the commands that the manual gives."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import polars as pl
import pytest

from ctxload_assets.actions.tailor import write_plan
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.execute.measurements import Measurements
from ctxload_assets.serving import LOOPBACK, free_port
from ctxload_assets.tailor.simulate import planned_requests
from ctxload_tests.drivers.servers import listening
from ctxload_tests.support import wait_for

# Short runs gain nothing from the optimizing compiler, which would take a core from other tests.
QUICK_JVM = {"JVM_ARGS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
OWN_RESULTS = {"locust": "output.log", "k6": "own.csv", "jmeter": "own.jtl"}


def each_driver(run):
    """Fixture parameters that keep the tests of one run on one pytest worker."""
    return [
        pytest.param(
            name, marks=[pytest.mark.xdist_group(f"{run}-{name}"), pytest.mark.needs(*{name} - {"locust"})]
        )
        for name in DRIVERS
    ]


def named(rows, plan):
    """Rows with each request's `url` and its group's `name`."""
    names = {group.id: group.name for group in plan.groups}
    return rows.with_columns(
        url=pl.Series(plan.requests.url).gather(rows["request"]),
        name=pl.col("group").replace_strict(names, return_dtype=pl.String),
    ).sort("second", maintain_order=True)


def planned(plan):
    return named(pl.concat(planned_requests(plan)), plan)


class StockTool(ExitStack):
    """Ends the processes that it started when it is left."""

    def __init__(self, driver, plan, scratch, **env):
        super().__init__()
        self.driver, self.plan, self.folder = driver, plan, scratch / "elsewhere"
        (scratch / "test").mkdir()
        write_plan(plan, scratch / "test")
        shutil.move(scratch / "test" / driver, self.folder)
        shutil.rmtree(scratch / "test")
        (scratch / "ctxload_assets.py").write_text("raise ImportError('ctxload is not installed here')")
        (self.folder / "results").mkdir()
        self.env = os.environ | QUICK_JVM | {"PYTHONPATH": str(scratch), "CTXLOAD_RESULTS": "results"} | env

    def start(self, *arguments):
        program = {
            "locust": [sys.executable, "-m", "locust", "-f", "locustfile.py"],
            "k6": ["k6", "run", "--no-usage-report", "--address", "", "script.js"],
            "jmeter": ["jmeter", "-Jjmeterengine.nongui.port=0"],
        }[self.driver]
        return self.enter_context(self._process([*program, *map(str, arguments)]))

    @contextmanager
    def _process(self, command):
        with (self.folder / "output.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, start_new_session=True, **streams
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            # Pytest shows this when a test fails.
            print(self.output)

    def alone(self, target):
        if self.driver == "locust":
            return self.start("--headless", *(["--host", target] if target else []))
        if self.driver == "k6":
            return self.start(
                *_k6_rows(0), "--out", "csv=own.csv", *(["-e", f"TARGET={target}"] if target else [])
            )
        return self.start(
            "-n",
            "-t",
            "test.jmx",
            "-l",
            "own.jtl",
            "-Jjmeter.save.saveservice.autoflush=true",
            *([f"-Jtarget={target}"] if target else []),
        )

    def distributed(self, target):
        """Two load generators. Returns the processes that end with the test."""
        if self.driver == "locust":
            port = free_port()
            master = ["--master", "--master-bind-host", LOOPBACK, "--master-bind-port", port]
            workers = [self.start("--worker", "--master-port", port) for _ in range(2)]
            return [self.start(*master, "--headless", "--expect-workers", 2, "--host", target), *workers]
        if self.driver == "k6":
            common = [
                "-e",
                f"TARGET={target}",
                "--execution-segment-sequence",
                "0,1/2,1",
                "--execution-segment",
            ]
            return [self.start(*_k6_rows(at), *common, part) for at, part in enumerate(("0:1/2", "1/2:1"))]
        ports = [free_port(), free_port()]
        # Only with its TLS on does an engine listen on this one address, and ask who calls.
        remote = [f"-Djava.rmi.server.hostname={LOOPBACK}"]
        key = "-genkeypair -keyalg EC -alias rmi -dname CN=rmi -keystore rmi_keystore.jks -storepass changeit"
        subprocess.run(["keytool", *key.split()], cwd=self.folder, check=True, capture_output=True)
        for port in ports:
            self.start("-s", *remote, f"-Dserver_port={port}", "-j", f"{port}.log")
        wait_for(lambda: all(map(listening, ports)))
        engines = ",".join(f"{LOOPBACK}:{port}" for port in ports)
        settings = [
            f"-Gengines={engines}",
            f"-Gtarget={target}",
            "-Jclient.tries=5",
            "-Jclient.retries_delay=1000",
        ]
        return [self.start("-n", "-t", "test.jmx", "-R", engines, *remote, *settings)]

    @property
    def output(self):
        return (self.folder / "output.log").read_text()

    def measured(self):
        measurements = Measurements(self.plan, self.folder / "results", {})
        measurements.catch_up()
        return measurements

    def rows(self):
        return named(self.measured().rows, self.plan)


def _k6_rows(number):
    return ["--log-format", "raw", "--console-output", f"results/{number}.csv"]
