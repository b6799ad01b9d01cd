import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ctxload_assets.actions.learn import learn
from ctxload_assets.actions.tailor import tailor_test
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.settings import Project
from ctxload_assets.store.store import Store
from ctxload_tests.support import at, learned_project, log_text, make_project, query, tables, traffic

ROWS = traffic(3, 60)
OLD, NEW = (log_text(row for row in ROWS if (row[0] < at(days=10)) == old) for old in (True, False))
GROUPS = {"k": 3, "initial_weeks": 2}
# Forks before anything has started a thread, so each child can be killed at its n-th rename without a new start-up.
KILLER = """
import os, signal, sys
from pathlib import Path
import duckdb
import ctxload_assets.groups.week
from ctxload_assets.actions.learn import learn
from ctxload_assets.settings import Project

for folder in map(Path, sys.argv[1:]):
    if child := os.fork():
        print(os.waitpid(child, 0)[1])
        continue
    left, replace = [int(folder.name)], os.replace
    def dying(*paths):
        left[0] -= 1
        return os.kill(os.getpid(), signal.SIGKILL) if left[0] < 0 else replace(*paths)
    os.replace = dying
    learn(Project.open(folder))
    os._exit(0)
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return tables(learned_project(tmp_path_factory.mktemp("calm"), {"old": OLD, "new": NEW}, groups=GROUPS))


@pytest.fixture
def behind(tmp_path):
    """A project that has learned some logs, and has more waiting."""
    learned_project(tmp_path / "project", {"old": OLD}, groups=GROUPS)
    return make_project(tmp_path / "project", {"new": NEW}, groups=GROUPS)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_learn_that_is_killed_at_any_write_is_finished_by_the_next(behind, undisturbed, tmp_path):
    folders = [Path(shutil.copytree(behind.folder, tmp_path / str(writes))) for writes in range(0, 26, 2)]
    folders[0:0] = [
        make_project(tmp_path / "new" / str(n), {"old": OLD, "new": NEW}, groups=GROUPS).folder
        for n in (0, 1, 3, 17)
    ]
    done = subprocess.run(
        [sys.executable, "-c", KILLER, *folders], capture_output=True, text=True, timeout=200, check=True
    )
    assert done.stdout.split() == ["9"] * len(folders)
    for folder in folders:
        project = Project.open(folder)
        if folder.parent == tmp_path:
            assert query(project, "SELECT sum(requests) FROM intensity")[0][0] in (OLD.count("\n"), len(ROWS))
        learn(project)
        assert tables(project) == undisturbed
        assert not list(folder.rglob(".unfinished*"))


@pytest.mark.parametrize("writes", [0, 5, 30])
def test_a_full_disk_is_named_and_leaves_the_store_whole(writes, behind, undisturbed, ctxload, monkeypatch):
    before, left, sync = tables(behind), [writes], os.fsync

    def filling(descriptor):
        left[0] -= 1
        if left[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        answer = ctxload("learn", "--project", behind.folder)
    assert (answer.status, "the disk is full" in answer.err, tables(behind)) == (3, True, before)
    learn(behind)
    assert tables(behind) == undisturbed


def test_two_learns_at_once_take_turns(behind, undisturbed):
    command = [sys.executable, "-m", "ctxload_assets", "learn", "--project", behind.folder]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    said = sorted(process.communicate(timeout=120)[0] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert (said[0].startswith("Lines:"), said[1]) == (True, "Nothing new.\n")
    assert tables(behind) == undisturbed


def test_an_open_duckdb_shell_blocks_neither_learning_nor_tailoring(behind, undisturbed, tmp_path):
    script = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); db.execute('DELETE FROM groups'); print(); input()"
    shell = [sys.executable, "-u", "-c", script, Store(behind.folder).database]
    with subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        scenario = parse_scenario(
            "timeframe: !timerange {from: 2025-03-03, duration: P1D}\naggregation: as-is", "day"
        )
        with Store(behind.folder).writing():
            assert tailor_test(behind, scenario, tmp_path / "test")
        learn(behind)
        assert tables(behind) == undisturbed
        process.communicate(b"\n")
    assert tables(behind) == undisturbed
