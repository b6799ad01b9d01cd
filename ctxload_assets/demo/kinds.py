"""The kinds of user planted in the demo log: its ground truth."""

from collections.abc import Mapping
from dataclasses import dataclass

START = "start"
CATEGORIES = ("sneakers", "boots", "sandals", "jackets", "shirts", "jeans", "bags", "hats")
PRODUCTS = 400


@dataclass(frozen=True)
class Kind:
    """`moves` gives the chance of each next request; what is left of 1 ends the session.

    `rush` is how strongly sales and releases draw this kind, and `human` whether it sleeps at night.
    """

    name: str
    per_week: int
    think_s: float
    moves: Mapping[str, Mapping[str, float]]
    rush: float = 0
    human: bool = True
    first_week: int = 1


_CATEGORY, _PRODUCT = "GET /category/{category}?sort={sort}&size={size}", "GET /product/{product}"
_SEARCH, _REVIEWS = "GET /search?q={category}", "GET /product/{product}/reviews"
_POST, _PRICE = "GET /blog/{post}", "GET /api/prices/{product}"
_FEED, _ITEM, _WISHES = "GET /app/feed", "GET /app/items/{product}", "GET /app/wishlist"

KINDS = (
    Kind(
        "browser",
        6000,
        25,
        {
            START: {"GET /": 0.7, _CATEGORY: 0.3},
            "GET /": {_CATEGORY: 0.75},
            _CATEGORY: {_PRODUCT: 0.65, _CATEGORY: 0.2},
            _PRODUCT: {_CATEGORY: 0.45, _PRODUCT: 0.25},
        },
        rush=1,
    ),
    Kind(
        "searcher",
        3000,
        12,
        {
            START: {_SEARCH: 1},
            _SEARCH: {_SEARCH: 0.35, _REVIEWS: 0.5},
            _REVIEWS: {_SEARCH: 0.5, _PRODUCT: 0.15},
            _PRODUCT: {_SEARCH: 0.5},
        },
        rush=0.5,
    ),
    Kind(
        "buyer",
        2000,
        18,
        {
            START: {"GET /login": 1},
            "GET /login": {"POST /login": 1},
            "POST /login": {_PRODUCT: 1},
            _PRODUCT: {"POST /basket": 0.8, _PRODUCT: 0.2},
            "POST /basket": {"GET /basket": 1},
            "GET /basket": {"GET /checkout": 0.6, _PRODUCT: 0.3},
            "GET /checkout": {"POST /checkout": 0.85},
        },
        rush=2.5,
    ),
    Kind(
        "reader",
        1500,
        90,
        {START: {"GET /blog": 0.4, _POST: 0.6}, "GET /blog": {_POST: 0.9}, _POST: {_POST: 0.35}},
    ),
    Kind("price bot", 300, 4, {START: {_PRICE: 1}, _PRICE: {_PRICE: 0.95}}, human=False),
    Kind(
        "app user",
        1800,
        8,
        {
            START: {_FEED: 1},
            _FEED: {_ITEM: 0.8, _WISHES: 0.1},
            _ITEM: {_FEED: 0.4, _ITEM: 0.3, _WISHES: 0.1},
            _WISHES: {_ITEM: 0.5},
        },
        rush=1,
        first_week=10,
    ),
)
