import gc
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings

from ctxload_assets.cli.main import execute

# With a test process on every core, threads inside each would only spin. CI keeps them, to meet their races.
if os.environ.get("PYTEST_XDIST_WORKER") and not os.environ.get("CI"):
    os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
gc.set_threshold(100_000)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        for program in mark.args:
            if not shutil.which(program):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the program {program}")


@dataclass
class Answer:
    status: int
    out: str
    err: str


@pytest.fixture
def ctxload(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.delenv("CTXLOAD_PROJECT", raising=False)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        return Answer(execute([str(argument) for argument in arguments]), *capfd.readouterr())

    return run
