"""Take context records over HTTP: `POST /context` with the JSON that `context add` reads."""

import secrets
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from ctxload_assets.context.facets import Facets
from ctxload_assets.context.records import read_records
from ctxload_assets.errors import InputError
from ctxload_assets.serving import is_loopback

MAX_BODY_BYTES = 4 * 2**20


def context_app(store: Callable[[Facets], None], zone: str, token: str | None) -> Starlette:
    def refuse(status: int, cause: str) -> JSONResponse:
        return JSONResponse({"error": cause}, status)

    async def take(request: Request) -> JSONResponse:
        if token and not secrets.compare_digest(
            request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
        ):
            return refuse(401, "Send the token as `Authorization: Bearer TOKEN`.")
        # Any web page can make a browser post to loopback, but not without saying where it is from.
        if not token and ("origin" in request.headers or not is_loopback(request.url.hostname)):
            return refuse(403, "Without a token, only programs on this machine may post.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                return refuse(413, f"The body is larger than the limit of {MAX_BODY_BYTES // 2**20} MB.")
        try:
            facets = await run_in_threadpool(read_records, body.decode("utf-8-sig"), zone)
            if facets.rows.is_empty():
                return refuse(400, "The body holds no facet values.")
            await run_in_threadpool(store, facets)
        except (InputError, UnicodeDecodeError) as error:
            return refuse(400, str(error))
        return JSONResponse({"facets": list(facets.kinds)})

    return Starlette(routes=[Route("/context", take, methods=["POST"])])
