"""The drivers by name. A new driver is a folder with its script, and one entry here."""

import shutil
import sys

from ctxload_assets.drivers.base import Driver, Launch
from ctxload_assets.errors import InputError
from ctxload_assets.serving import LOOPBACK, free_port


def _program(name: str, hint: str) -> str:
    if path := shutil.which(name):
        return path
    raise InputError(f"{name} is not on the PATH", hint=f"{hint}, or use --driver locust.")


def _locust(launch: Launch) -> list[str]:
    # Importing Locust patches the whole process, so it only ever runs in one of its own.
    command = [sys.executable, "-m", "locust", "-f", str(launch.folder / "locustfile.py")]
    command += ["--host", launch.target, "--headless", "--only-summary", "--exit-code-on-error", "0"]
    if launch.workers > 1:
        command += ["--processes", str(launch.workers), "--master-bind-host", LOOPBACK]
        command += ["--master-bind-port", (port := str(free_port())), "--master-port", port]
    return command


def _k6(launch: Launch) -> list[str]:
    command = [_program("k6", "Install k6 1.2 or later"), "run", "--no-usage-report", "--quiet"]
    # k6 keeps every latency in memory for its summary. With no address, it serves no control API.
    command += ["--no-summary", "--no-thresholds", "--address", ""]
    command += ["--log-format", "raw", "--console-output", str(launch.results / "k6.csv")]
    command += ["--env", f"TARGET={launch.target}", "--env", f"CTXLOAD_WORKERS={launch.workers}"]
    return [*command, str(launch.folder / "script.js")]


def _jmeter(launch: Launch) -> list[str]:
    """One JVM uses every core, so `workers` changes nothing."""
    command = [_program("jmeter", "Install Apache JMeter 5.5 or later"), "--nongui"]
    command += ["--testfile", str(launch.folder / "test.jmx"), f"-Jtarget={launch.target}"]
    # Otherwise JMeter takes stop commands from the whole network.
    return [*command, "-Jjmeterengine.nongui.port=0"]


DRIVERS = {
    driver.name: driver
    for driver in (
        Driver("locust", ("locustfile.py",), _locust),
        Driver("k6", ("script.js",), _k6),
        Driver("jmeter", ("test.jmx", "Replay.groovy"), _jmeter),
    )
}
