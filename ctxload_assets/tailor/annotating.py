"""Work the annotations into a plan."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path

from ctxload_assets.errors import InputError, naming, suggest
from ctxload_assets.groups.names import find_group
from ctxload_assets.sessions.endpoints import REST
from ctxload_assets.tabular import read_table
from ctxload_assets.tailor.annotations import Annotations, Described, EndpointNote, Extract, ValueSource
from ctxload_assets.tailor.plan import (
    SAFE_METHODS,
    URL_MARKS,
    Extraction,
    GroupPlan,
    Plan,
    Recipe,
    Requests,
    Template,
    Value,
    sendable,
    whole_escapes,
)
from ctxload_assets.tailor.templates import Templates, compact, variables
from ctxload_assets.times import Duration


def annotate(plan: Plan, annotations: Annotations, group_names: Mapping[int, str]) -> tuple[Plan, list[str]]:
    """The annotated plan, and notes on annotations that fit nothing."""
    source, start = annotations.source, annotations.start
    values: dict[str, Value] = {}
    for name, given in annotations.values.items():
        with naming(source.place(name)):
            values.update(_values(name, given, Path(source.name).parent))
    everything = [annotations.all, *start.steps, *annotations.endpoints.values()]
    templates = Templates([*values, *(name for note in everything for name in note.extract)], source)
    ids = {name: number for number, name in enumerate(plan.endpoints)}
    named = {name: ids.get(_endpoint_name(name)) for name in (*annotations.endpoints, *start.before)}
    notes = [
        f"{source.place(name)}: there is no endpoint {name!r}. {suggest(name, plan.endpoints)}"
        for name, endpoint in named.items()
        if endpoint is None
    ]
    described = {at: note for name, note in annotations.endpoints.items() if (at := named[name]) is not None}
    with naming(source.place(*start.groups)):
        starting = [find_group(group, group_names) for group in start.groups] or list(group_names)

    notes_in_order = (EndpointNote(), *described.values(), *start.steps)
    changes = {
        "skipped": [endpoint for endpoint, note in described.items() if note.skip],
        "targets": {host.lower(): url.rstrip("/") for host, url in annotations.hosts.items()},
        "values": values,
        "recipes": [_recipe(note, annotations, templates) for note in notes_in_order],
    }
    plan = _described(plan.model_copy(update=changes), described, annotations, templates)
    plan = _with_start(plan, annotations, templates)
    before = {named[name] for name in start.before}
    groups = [
        _opened(group, plan, before) if plan.start and group.id in starting else group
        for group in plan.groups
    ]
    return plan.model_copy(update={"groups": groups}), notes


def _described(
    plan: Plan, described: Mapping[int, EndpointNote], annotations: Annotations, templates: Templates
) -> Plan:
    for endpoint, note in described.items():
        name = plan.endpoints[endpoint]
        for variable in note.path.keys() - (known := variables(name).values()):
            place = annotations.source.place(name)
            raise InputError(
                f"{name} has no variable {variable!r}", place=place, hint=suggest(variable, known)
            )
    recipe_of, plain = {endpoint: number for number, endpoint in enumerate(described, 1)}, EndpointNote()
    columns = plan.requests.model_dump()
    for row, endpoint in enumerate(plan.requests.endpoint):
        note, host = described.get(endpoint, plain), columns["host"][row]
        # The rest endpoint stands for any request at all, so no note on it can vouch for a write.
        allowed = columns["method"][row] in SAFE_METHODS or (endpoint in described and endpoint != REST)
        columns["sent"][row] = allowed and not note.skip and (host is None or host in plan.targets)
        columns["recipe"][row] = recipe_of.get(endpoint, 0)
        if (query := annotations.all.query | note.query) or note.path:
            route = plan.endpoints[endpoint].partition(" ")[2]
            columns["template"][row] = templates.url(columns["url"][row], route, note.path, query)
    return plan.model_copy(update={"requests": Requests(**columns)})


def _with_start(plan: Plan, annotations: Annotations, templates: Templates) -> Plan:
    """Add the start steps as requests. Their recipes are the plan's last ones."""
    steps, columns, endpoints = annotations.start.steps, plan.requests.model_dump(), list(plan.endpoints)
    for recipe, step in enumerate(steps, len(plan.recipes) - len(steps)):
        method, url = _endpoint_name(step.request).split(" ", 1)
        if (name := f"{method} {url.partition('?')[0]}") not in endpoints:
            endpoints.append(name)
        query = templates.form(annotations.all.query | step.query)
        joint = "" if not query else "&" if "?" in url else "?"
        template = compact([*templates.text(whole_escapes(url), "url", safe=URL_MARKS), joint, *query])
        row = {
            "method": method,
            "url": sendable(url),
            "template": template,
            "recipe": recipe,
        }
        for column, value in (
            row | {"endpoint": endpoints.index(name), "host": None, "usual": [], "sent": True}
        ).items():
            columns[column].append(value)
    start = list(range(len(plan.requests.url), len(columns["url"])))
    return plan.model_copy(update={"requests": Requests(**columns), "endpoints": endpoints, "start": start})


def _opened(group: GroupPlan, plan: Plan, before: Collection[int | None]) -> GroupPlan:
    """Mark the steps from which a session needs the start steps: it will not come by them on its own in time."""
    first, opens = plan.requests.endpoint[plan.start[0]], []
    steps = reversed(group.request)
    for length in reversed(group.lengths):
        needed = not before
        for request in islice(steps, length):
            endpoint = plan.requests.endpoint[request]
            needed = endpoint != first and (needed or endpoint in before)
            opens.append(int(needed))
    return group.model_copy(update={"opens": opens[::-1]})


def _endpoint_name(text: str) -> str:
    method, _, route = text.strip().partition(" ")
    return f"{method.upper()} {route.strip()}" if route else method


def _values(name: str, given: ValueSource, folder: Path) -> Iterator[tuple[str, Value]]:
    once = given.per == "session"
    if given.csv:
        rows = read_table(folder / given.csv, None).rows.fill_null("")
        if rows.is_empty():
            raise InputError("the file has no rows", place=folder / given.csv)
        for column in rows:
            yield f"{name}.{column.name.lower()}", Value(kind="row", choices=column.to_list())
    elif given.choices:
        yield name, Value(kind="list", per_session=once, choices=list(given.choices))
    elif given.counter:
        yield name, Value(kind="counter", per_session=once, low=int(given.counter))
    elif given.random:
        yield name, Value(kind="random", per_session=once, low=min(given.random), high=max(given.random))
    elif given.date:
        offset = (
            0
            if given.date.lower() in ("now", "today")
            else Duration.parse(given.date.lstrip("+-")).total_seconds
        )
        sign = -1 if given.date.startswith("-") else 1
        yield name, Value(kind="date", per_session=once, low=sign * int(offset), text=given.format)
    else:
        yield name, Value(kind="env", text=given.env) if given.env else Value(kind="uuid", per_session=once)


def _recipe(note: Described, annotations: Annotations, templates: Templates) -> Recipe:
    body: Template | None = None
    headers: dict[str, str] = {}
    if note.form is not None:
        body, headers = templates.form(note.form), {"Content-Type": "application/x-www-form-urlencoded"}
    elif note.json_body is not None:
        body, headers = templates.json(note.json_body), {"Content-Type": "application/json"}
    elif note.body is not None:
        body = templates.text(note.body)
    for given in (annotations.all.headers, note.headers):
        headers |= {name.title(): value for name, value in given.items()}
    return Recipe(
        headers=[(name, compact(templates.text(value))) for name, value in headers.items()],
        body=None if body is None else compact(body),
        extract=[_extraction(*item) for item in (annotations.all.extract | note.extract).items()],
        expect=list(note.expect),
    )


def _extraction(name: str, given: Extract) -> Extraction:
    if given.json_path is None:
        source, key = next((source, key) for source, key in given if key is not None)
        return Extraction(name=name, source=source, key=key)  # type: ignore[arg-type]
    steps = re.findall(r"\[(\d+)\]|\[['\"](.*?)['\"]\]|([^.\[]+)", given.json_path.removeprefix("$"))
    if any("*" in plain or "?" in plain for *_, plain in steps) or ".." in given.json_path:
        raise InputError(
            f"the JSON path {given.json_path!r} must name one value", hint="Write it like $.items[0].id."
        )
    path = [int(index) if index else quoted or plain for index, quoted, plain in steps]
    return Extraction(name=name, source="json", path=path)
