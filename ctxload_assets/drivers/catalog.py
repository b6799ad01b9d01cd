"""The drivers by name. A new driver is a folder with its script, and one entry here."""

import sys

from ctxload_assets.drivers.base import Driver, Launch
from ctxload_assets.serving import free_port


def _locust(launch: Launch) -> list[str]:
    # Importing Locust patches the whole process, so it only ever runs in one of its own.
    command = [
        sys.executable,
        "-m",
        "locust",
        "-f",
        str(launch.folder / "locustfile.py"),
        "--host",
        launch.target,
    ]
    command += ["--headless", "--only-summary", "--exit-code-on-error", "0"]
    if launch.workers > 1:
        command += ["--processes", str(launch.workers), "--master-bind-host", "127.0.0.1"]
        command += ["--master-bind-port", (port := str(free_port())), "--master-port", port]
    return command


DRIVERS = {driver.name: driver for driver in (Driver("locust", ("locustfile.py",), _locust),)}
