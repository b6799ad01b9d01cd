"""Progress bars for long work. They show only where standard error is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(label: str, total: float) -> Iterator[Callable[..., None]]:
    """Yield a function that advances the bar by an amount, and takes a new label."""
    if not (sys.__stderr__ and sys.__stderr__.isatty()):
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(file=sys.__stderr__), transient=True) as bars:
        bar = bars.add_task(escape(label), total=total)
        yield lambda amount, label=label: bars.update(bar, advance=amount, description=escape(label))
