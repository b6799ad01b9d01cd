"""Errors that name the place, the cause and the fix, and the exit statuses that go with them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    FAULT = 3


class CtxloadError(Exception):
    """A failure that the user can act on, shown without a traceback.

    `private` quotes raw log lines, so only the user's own terminal shows it.
    """

    status = Exit.FAULT

    def __init__(
        self, cause: str, *, place: object = None, hint: str | None = None, private: str = ""
    ) -> None:
        text = f"{place}: {cause}" if place else cause
        super().__init__(f"{text}. {hint}" if hint else text)
        self.cause, self.place, self.hint, self.private = cause, place, hint, private


class InputError(CtxloadError, ValueError):
    """Something that the user wrote or pointed at is wrong."""

    status = Exit.BAD_INPUT


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Give errors that do not know their place this one."""
    try:
        yield
    except InputError as error:
        raise InputError(
            error.cause, place=error.place or place, hint=error.hint, private=error.private
        ) from None


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint with the known word nearest to `word`, or with the choices if none is near.

    >>> suggest("black_firday", ["black_friday", "weather"])
    "Did you mean 'black_friday'?"
    """
    choices = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {choices[nearest[0]]!r}?"
    names = list(choices.values())
    return f"Known: {', '.join(names[:30]) or 'none'}{', ...' if len(names) > 30 else ''}."
