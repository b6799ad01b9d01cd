import shutil
from datetime import datetime

import polars as pl
import pytest

from ctxload_assets.actions.tailor import tailor_test
from ctxload_assets.scenario.languages import parse_scenario
from ctxload_assets.tailor.plan import load_plan
from ctxload_assets.tailor.simulate import write_simulation


class Tailored:
    def __init__(self, project, text, out, as_of=None, **options):
        as_of = datetime.fromisoformat(as_of) if as_of else None
        self.folder = out
        self.overview = tailor_test(project, parse_scenario(text, "s", project), out, as_of=as_of, **options)[
            out
        ]
        self.plan = load_plan(out)
        self.workload = pl.read_csv(out / "workload.csv", try_parse_dates=True)

    @property
    def totals(self):
        return self.workload.group_by("time", maintain_order=True).agg(pl.sum("users", "arrivals_per_s"))

    @property
    def simulated(self):
        write_simulation(self.plan, path := self.folder.with_suffix(".csv"))
        return pl.read_csv(path, try_parse_dates=True)


@pytest.fixture
def tailored(tmp_path):
    def make(project, text, **options):
        shutil.rmtree(tmp_path / "test", ignore_errors=True)
        return Tailored(project, text, tmp_path / "test", **options)

    return make
