"""The demo shop: login with a CSRF token, search, basket and checkout on SQLite.

It has faults to find. Searches load the application's workers and purchases the database, sorting by
rating sends one query per item, and `render_layout` is slow on every page without being to blame.
"""

import random
import secrets
import sqlite3
from collections.abc import Awaitable, Callable
from html import escape
from typing import Any
from urllib.parse import parse_qsl

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from ctxload_assets.demo.kinds import CATEGORIES, PRODUCTS
from ctxload_assets.demo.resources import Profile, Resource

Handler = Callable[[Request], Awaitable[Response]]
_SCHEMA = """
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, price INTEGER, rating REAL);
CREATE TABLE visits (id TEXT PRIMARY KEY, csrf TEXT, user TEXT);
CREATE TABLE basket (visit TEXT, product INTEGER);
CREATE INDEX basket_by_visit ON basket (visit);
CREATE TABLE orders (id INTEGER PRIMARY KEY, user TEXT, items INTEGER);
"""
_ORDER_BY = {"new": "id DESC", "price": "price", "name": "name", "rating": "rating DESC"}


class Shop:
    def __init__(self, workers: int) -> None:
        self.app, self.db = Resource(workers), Resource(1)
        self.sql = sqlite3.connect(":memory:", check_same_thread=False)
        self.sql.executescript(_SCHEMA)
        kinds = [(number, CATEGORIES[number % len(CATEGORIES)]) for number in range(1, PRODUCTS + 1)]
        products = [
            (number, f"{kind} no. {number}", kind, 20 + number % 90, number % 41 / 10)
            for number, kind in kinds
        ]
        self.sql.executemany("INSERT INTO products VALUES (?, ?, ?, ?, ?)", products)

    async def query(
        self, request: Request, method: str, ms: float, statement: str, *values: Any
    ) -> list[Any]:
        await request.state.profile.call(method, self.db, ms)
        return self.sql.execute(statement, values).fetchall()

    def page(self, request: Request, title: str, rows: list[Any] | None = None) -> Response:
        items = "".join(f"<li>{escape(str(row[0]))}</li>" for row in rows or ())
        token = f'<input type="hidden" name="csrf" value="{request.state.csrf}">'
        return HTMLResponse(f"<!doctype html><h1>{escape(title)}</h1><ul>{items}</ul><form>{token}</form>")

    def served(self, handler: Handler) -> Handler:
        async def serve(request: Request) -> Response:
            state = request.state
            known = self.sql.execute(
                "SELECT * FROM visits WHERE id = ?", [request.cookies.get("visit")]
            ).fetchone()
            state.visit, state.csrf, state.user = known or (secrets.token_hex(8), secrets.token_hex(8), None)
            state.profile = Profile()
            await state.profile.call("render_layout", self.app, random.uniform(4, 8))
            if request.method == "POST":
                is_json = "json" in request.headers.get("content-type", "")
                try:
                    state.sent = dict(
                        await request.json() if is_json else parse_qsl((await request.body()).decode())
                    )
                except (ValueError, TypeError):
                    return PlainTextResponse("unreadable body", 400)
                if state.sent.get("csrf") != state.csrf:
                    return PlainTextResponse("wrong CSRF token", 403)
            response = await handler(request)
            if not known:
                self.sql.execute("INSERT INTO visits VALUES (?, ?, NULL)", (state.visit, state.csrf))
                response.set_cookie("visit", state.visit)
            response.headers["Server-Timing"] = state.profile.header()
            return response

        return serve

    async def plain(self, request: Request) -> Response:
        return self.page(request, request.url.path)

    async def category(self, request: Request) -> Response:
        sort, size = request.query_params.get("sort", "new"), request.query_params.get("size", "12")
        statement = (
            f"SELECT name, id FROM products WHERE category = ? ORDER BY {_ORDER_BY.get(sort, 'id')} LIMIT ?"
        )
        name = request.path_params["name"]
        rows = await self.query(
            request, "list_products", 2, statement, name, int(size) if size in ("24", "48") else 12
        )
        for _, product in rows if sort == "rating" else ():
            await self.query(request, "load_rating", 1, "SELECT rating FROM products WHERE id = ?", product)
        return self.page(request, name, rows)

    async def product(self, request: Request) -> Response:
        rows = await self.query(
            request, "load_product", 1, "SELECT name FROM products WHERE id = ?", request.path_params["id"]
        )
        return self.page(request, "Product", rows) if rows else PlainTextResponse("no such product", 404)

    async def search(self, request: Request) -> Response:
        term = request.query_params.get("q", "")
        rows = await self.query(
            request, "find_products", 1, "SELECT name FROM products WHERE instr(name, ?) LIMIT 12", term
        )
        await request.state.profile.call("rank_results", self.app, 20)
        return self.page(request, term, rows)

    async def log_in(self, request: Request) -> Response:
        user = str(request.state.sent.get("user", ""))
        if not user.startswith("user") or request.state.sent.get("password") != f"demo-{user[4:]}":
            return PlainTextResponse("wrong user or password", 401)
        await self.query(
            request, "save_login", 4, "UPDATE visits SET user = ? WHERE id = ?", user, request.state.visit
        )
        return RedirectResponse("/", 303)

    async def add_to_basket(self, request: Request) -> Response:
        product = str(request.state.sent.get("product"))
        await self.query(
            request, "save_item", 12, "INSERT INTO basket VALUES (?, ?)", request.state.visit, product
        )
        return RedirectResponse("/basket", 303)

    async def basket(self, request: Request) -> Response:
        rows = await self.query(
            request, "load_basket", 6, "SELECT product FROM basket WHERE visit = ?", request.state.visit
        )
        return self.page(request, "Basket", rows)

    async def check_out(self, request: Request) -> Response:
        if not request.state.user:
            return PlainTextResponse("log in first", 401)
        items = self.sql.execute("DELETE FROM basket WHERE visit = ?", [request.state.visit]).rowcount
        statement = "INSERT INTO orders (user, items) VALUES (?, ?) RETURNING id"
        rows = await self.query(request, "save_order", 20, statement, request.state.user, items)
        return JSONResponse({"order": {"id": rows[0][0], "items": items}}, 201)

    async def metric(self, request: Request) -> Response:
        readings: dict[str, Callable[[], float]] = {
            "app": self.app.utilization,
            "db": self.db.utilization,
            "queue": lambda: self.app.waiting + self.db.waiting,
            "workers": lambda: self.app.servers,
            "orders": lambda: self.sql.execute("SELECT count(*) FROM orders").fetchone()[0],
        }
        read = readings.get(request.path_params["name"])
        return PlainTextResponse(f"{read():.4f}") if read else PlainTextResponse("no such metric", 404)

    async def set_workers(self, request: Request) -> Response:
        self.app = Resource(max(1, request.path_params["count"]))
        return PlainTextResponse("done")


def shop_app(workers: int = 2) -> Starlette:
    shop = Shop(workers)
    plain = ("/", "/login", "/blog", "/blog/{post}", "/app/feed", "/app/wishlist")
    products = (
        "/product/{id:int}",
        "/product/{id:int}/reviews",
        "/api/prices/{id:int}",
        "/app/items/{id:int}",
    )
    pages = {**dict.fromkeys(plain, shop.plain), **dict.fromkeys(products, shop.product)}
    pages |= {
        "/category/{name}": shop.category,
        "/search": shop.search,
        "/basket": shop.basket,
        "/checkout": shop.basket,
    }
    writes = {"/login": shop.log_in, "/basket": shop.add_to_basket, "/checkout": shop.check_out}
    return Starlette(
        routes=[
            *(Route(path, shop.served(handler)) for path, handler in pages.items()),
            *(Route(path, shop.served(handler), methods=["POST"]) for path, handler in writes.items()),
            Route("/metrics/{name}", shop.metric),
            Route("/admin/workers/{count:int}", shop.set_workers, methods=["PUT"]),
        ]
    )
