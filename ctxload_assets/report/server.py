"""Reports over HTTP, beside the Dagster UI: browsers do not follow a web page's link to a file."""

import os
import subprocess
import sys
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from ctxload_assets.report.page import REPORT_FILE
from ctxload_assets.serving import LOOPBACK, UI_PORT, is_loopback, serving
from ctxload_assets.store.store import Store

ADDRESS_VARIABLE = "CTXLOAD_REPORTS_URL"


def usual_address(project_folder: Path) -> str:
    """Where `ctxload ui` last served this project's reports, or will by default."""
    served = os.environ.get(ADDRESS_VARIABLE) or Store(project_folder).read("reports")
    return str(served or f"http://{LOOPBACK}:{UI_PORT + 1}")


def report_address(base: str, project_folder: Path, report: Path) -> str:
    """Under `base`, at which the project's folder is served, if there is one, and else as a file."""
    report = report.resolve()
    if base and report.is_relative_to(project_folder):
        return f"{base.rstrip('/')}/{quote(report.relative_to(project_folder).as_posix())}"
    return report.as_uri()


def reports_app(project_folder: Path) -> Any:
    """Serves the project's reports and nothing else of it."""
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import FileResponse, PlainTextResponse, Response
    from starlette.routing import Route

    async def report(request: Request) -> Response:
        # Any web page can point a name of its own at this address, and would then read the answers.
        if not is_loopback(request.url.hostname):
            return PlainTextResponse("Only this machine may ask.", 403)
        path = (project_folder / request.path_params["path"]).resolve()
        if path.name == REPORT_FILE and path.is_relative_to(project_folder) and path.is_file():
            return FileResponse(path, headers={"Cache-Control": "no-cache"})
        return PlainTextResponse("There is no such report.", 404)

    return Starlette(routes=[Route("/{path:path}", report)])


def start_beside(project_folder: Path, port: int) -> IO[bytes]:
    """Serve from a process of its own, until the returned pipe is closed, as it is when this process ends."""
    command = [sys.executable, "-m", __name__, str(project_folder), str(port)]
    pipe = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True).stdin
    Store(project_folder).write("reports", f"http://{LOOPBACK}:{port}")
    assert pipe
    return pipe


if __name__ == "__main__":
    with serving(reports_app(Path(sys.argv[1])), int(sys.argv[2])):
        sys.stdin.read()
