"""Where parallel work runs: in threads here, or on the Dask cluster that `ctxload.yaml` names."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from ctxload_assets.errors import CtxloadError, InputError

_CONNECT_S = 10


@contextmanager
def workers(cluster: str | None, threads: int) -> Iterator[tuple[Executor, int]]:
    """Yield an executor and the number of tasks that keep it busy. Without a cluster, that is at most `threads`."""
    if cluster is None:
        threads = min(threads, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads) as pool:
            yield pool, threads
        return
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise InputError("`cluster` needs Dask", hint="Run: pip install distributed") from None
    try:
        client: Any = Client(cluster, timeout=_CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError):
        raise CtxloadError(
            "the Dask scheduler does not answer", place=cluster, hint="Is it running?"
        ) from None
    # Blocks of logs are sent to the workers on purpose, and Dask would warn of each one.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        if not (threads := sum(client.nthreads().values())):
            raise CtxloadError("the Dask cluster has no workers", place=cluster)
        yield client.get_executor(pure=False), threads
