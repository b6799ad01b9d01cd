"""Groups named after what they do."""

import re
import textwrap
from collections.abc import Collection, Mapping, Sequence

from ctxload_assets.errors import InputError, suggest

NOISE = -1
NOISE_NAME = "noise"
_LONGEST_WORD = 20


def word_for(template: str) -> str:
    """
    >>> word_for("/shop/Basket.html"), word_for("/product/{id}"), word_for("/")
    ('basket', 'product', 'home')
    >>> word_for("/frequently-asked-questions/")
    'frequently_asked'
    """
    fixed = [part for part in template.split("/") if part and "{" not in part]
    if not fixed:
        return "page" if "{" in template else "home"
    stem = re.sub(r"\.[a-z]{2,5}$|%[0-9a-f]{2}", "", fixed[-1].lower())
    words = re.sub(r"[\W_]+", " ", stem)
    return "_".join(textwrap.wrap(words, _LONGEST_WORD)[0].split()) if words.strip() else "page"


def name_group(templates: Sequence[str], taken: Collection[str]) -> str:
    """A name from the group's most telling endpoints, which come first in `templates`."""
    words = list(dict.fromkeys(map(word_for, templates)))
    names = ["-".join(words[:2]), "-".join(words[:3])]
    names += [f"{names[0]}-{number}" for number in range(2, len(taken) + 4)]
    return next(name for name in names if name not in taken and name != NOISE_NAME and not name.isdigit())


def find_group(text: str, names: Mapping[int, str]) -> int:
    """The id of a group given as `3`, `basket-checkout` or `3 basket-checkout`."""
    for group, name in names.items():
        if text.strip().lower() in (str(group), name.lower(), f"{group} {name}".lower()):
            return group
    known = ", ".join(f"{group} {name}" for group, name in names.items())
    hint = f"The groups are {known}." if text.isdigit() else suggest(text, names.values())
    raise InputError(f"unknown group {text!r}", hint=hint)
