"""Where files are: patterns on disk or in S3-compatible storage, and whether a file has changed."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ctxload_assets.errors import InputError
from ctxload_assets.store.files import signature

S3 = "s3://"


def find_files(patterns: Sequence[str], folder: Path) -> list[Path]:
    """The files that the patterns name, relative to `folder`. A folder stands for all files below it."""
    found: set[Path] = set()
    for pattern in patterns:
        found.update(_objects(pattern) if is_remote(pattern) else _on_disk(pattern, folder))
    return sorted(found, key=str)


def _on_disk(pattern: str, folder: Path) -> list[Path]:
    path = folder / Path(pattern).expanduser()
    if path.is_file():
        return [path.resolve()]
    wanted = f"{glob.escape(str(path))}/**" if path.is_dir() else str(Path(pattern).expanduser())
    paths = (folder / name for name in glob.glob(wanted, root_dir=folder, recursive=True))  # noqa: PTH207
    return [path.resolve() for path in paths if path.is_file()]


def _objects(pattern: str) -> list[Any]:
    """Paths that open like local ones. The endpoint and the keys come from the usual AWS variables."""
    try:
        import s3fs
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        raise InputError("logs in S3 need s3fs", hint="Run: pip install s3fs") from None
    from upath import UPath

    storage = s3fs.S3FileSystem()
    storage.invalidate_cache()
    try:
        listed = (
            storage.glob(pattern, detail=True)
            if glob.has_magic(pattern)
            else storage.find(pattern, detail=True)
        )
    except (OSError, BotoCoreError, ClientError) as error:
        hint = "Check AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        raise InputError(f"cannot list the objects ({error})", place=pattern, hint=hint) from None
    return [UPath(S3 + name) for name, info in listed.items() if info["type"] == "file"]


def is_remote(path: object) -> bool:
    return str(path).startswith(S3)


def version_of(path: Any) -> list[Any] | None:
    """The size, what changes with the content, and what stays while a file only grows. None if it is gone."""
    if not is_remote(path):
        return signature(path)
    info = path.fs.info(path.path)
    return [info["size"], info.get("ETag"), info.get("ETag")]
