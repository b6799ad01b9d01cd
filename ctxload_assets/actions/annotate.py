"""Draft the annotations file from the learned endpoints and the project's OpenAPI file."""

import json
from typing import Any

import polars as pl

from ctxload_assets.learning.snapshot import learned
from ctxload_assets.learning.summaries import endpoints_table
from ctxload_assets.sessions.openapi import example_body, load_openapi, operations
from ctxload_assets.settings import Project
from ctxload_assets.tailor.plan import SAFE_METHODS
from ctxload_assets.tailor.templates import variables

_HEAD = """\
# What the logs cannot know. ctxload reads this file whenever it tailors a test, and never changes it.
# Take the # off what you need. A request other than GET, HEAD or OPTIONS is sent only once it is listed here.

values:
  # account: {csv: accounts.csv}     # one row per session, used as {{account.user}}
  # api_key: {env: API_KEY}          # read when the test runs, and never written to disk

all:
  # headers: {Authorization: "Bearer {{api_key}}"}

start:
  # - request: GET /login
  #   extract: {csrf: {regex: 'name="csrf" value="([^"]+)"'}}
  # - request: POST /login
  #   form: {user: "{{account.user}}", password: "{{account.password}}", csrf: "{{csrf}}"}

"""


def draft_annotations(project: Project) -> str:
    """Every line is a comment until the user takes it up, so a draft alone sends nothing new."""
    snapshot = learned(project)
    openapi = project.settings.endpoints.openapi
    spec = load_openapi(project.folder / openapi) if openapi else {"paths": {}}
    described = operations(spec)
    lines = [
        "hosts:",
        *(f"  # {host}: http://localhost:8081" for host in project.settings.hosts.further),
        "",
        "endpoints:",
    ]
    # Writes come first, since they are what a test lacks without annotations.
    is_write = ~pl.col("method").is_in(SAFE_METHODS)
    endpoints = endpoints_table(snapshot).sort(is_write, "share", descending=True, maintain_order=True)
    for method, template, share in endpoints["method", "template", "share"].iter_rows():
        name = f"{method} {template}"
        note: dict[str, Any] = (
            {} if method in SAFE_METHODS else example_body(spec, described.get(name)) or {"form": {}}
        )
        if names := variables(template).values():
            note["path"] = dict.fromkeys(names, "")
        if method and note:
            unsent = "" if method in SAFE_METHODS else ", not sent until it is listed"
            lines += [f"  ## {share:.1%} of the requests{unsent}", f"  # {json.dumps(name)}:"]
            lines += [
                f"  #   {'# ' * (key == 'path')}{key}: {json.dumps(value, default=str)}"
                for key, value in note.items()
            ]
    return _HEAD + "\n".join(lines) + "\n"
