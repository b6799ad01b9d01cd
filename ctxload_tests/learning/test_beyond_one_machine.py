import gzip
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster

from ctxload_assets.actions.learn import learn
from ctxload_assets.context.facets import Facets
from ctxload_assets.forecast.intensity import forecast_intensity
from ctxload_assets.learning.history import History
from ctxload_assets.logs.files import BLOCK_BYTES
from ctxload_assets.serving import free_port
from ctxload_assets.settings import Project
from ctxload_assets.times import moments
from ctxload_assets.workers import workers
from ctxload_tests.support import (
    answers,
    at,
    learned_project,
    log_text,
    make_project,
    running,
    tables,
    traffic,
    wait_for,
)

ROWS = traffic(4, 150)
FILES = {
    f"day-{day:02}.gz": gzip.compress(
        log_text(row for row in ROWS if at(days=day) <= row[0] < at(days=day + 1)).encode()
    )
    for day in range(28)
}


def test_a_dask_cluster_gives_the_same_tables_also_when_a_worker_is_killed(tmp_path):
    address, dask = f"tcp://127.0.0.1:{free_port()}", [sys.executable, "-m", "dask"]
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [
        *dask,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        "1",
        "--no-nanny",
        "--local-directory",
        tmp_path,
        *quiet,
    ]
    with (
        running([*dask, "scheduler", "--host", address, *quiet]),
        running(worker),
        running(worker) as doomed,
        Client(address, timeout=90, set_as_default=False) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        client.wait_for_workers(2, timeout=90)
        project = make_project(tmp_path / "spread", FILES, cluster=address, source={"format": "combined"})
        learning = pool.submit(learn, project)
        wait_for(lambda: learning.done() or all(client.processing().values()))
        doomed.kill()
        assert not learning.done()
        learning.result(timeout=120)
        history = History.load(project)
        wanted = moments([history.now, history.now + 3_600_000], "UTC")
        naive = {"forecaster": "naive", "custom": {"naive": "NaiveForecaster(sp=24, strategy='mean')"}}
        there, here = (
            forecast_intensity(history.intensity, Facets().at, wanted, cluster=where, **naive)
            for where in (address, None)
        )
    assert there.expected.requests.tolist() == here.expected.requests.tolist()
    assert tables(project) == tables(learned_project(tmp_path / "local", FILES))


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_whole_block_goes_to_a_worker_without_a_warning():
    with (
        LocalCluster(
            n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        workers(cluster.scheduler_address, 1) as (pool, _),
    ):
        assert pool.submit(len, bytes(BLOCK_BYTES)).result() == BLOCK_BYTES


@pytest.mark.needs("rclone")
def test_logs_are_read_from_s3_once(tmp_path, monkeypatch, ctxload):
    url, bucket = f"http://127.0.0.1:{free_port()}", tmp_path / "s3" / "logs"
    bucket.mkdir(parents=True)
    for name, value in {
        "ENDPOINT_URL": url,
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "secret",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    few = dict(list(FILES.items())[:4])
    for name, content in few.items():
        (bucket / name).write_bytes(content)
    with running(
        ["rclone", "serve", "s3", bucket.parent, "--addr", url[7:], "--auth-key", "key,secret"],
        lambda: answers(url),
    ):
        assert ctxload("init", "p", "--logs", "s3://logs/day-*.gz").status == 0
        assert ctxload("learn", "--project", "p").status == 0
        assert ctxload("learn", "--project", "p").out == "Nothing new.\n"
        assert ctxload("init", "q", "--logs", "s3://other/*").status == 2
    assert tables(Project.open(tmp_path / "p")) == tables(learned_project(tmp_path / "local", few, groups={}))
