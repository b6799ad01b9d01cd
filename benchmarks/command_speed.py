"""Each command and the weekly job as a process on the demo project, the simulator's rate, and a large test's size.

python benchmarks/command_speed.py
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from learning_speed import CTXLOAD, timed

from ctxload_assets.demo.making import make_demo

LARGE = """timeframe: !timerange {from: 2025-07-01, duration: P1D}
aggregation: !as-is
adjustments: !users-set {total: 10000}
"""


def widen(demo: Path) -> None:
    """From the demo's 10 groups and 5 facets to 26 and 6, the noise group included."""
    settings = demo / "ctxload.yaml"
    settings.write_text(settings.read_text().replace("k: 8", "k: 24"))
    days = pl.date_range(pl.date(2025, 1, 6), pl.date(2025, 9, 1), eager=True).alias("time")
    days.to_frame().with_columns(newsletter=pl.col("time").dt.day() % 10 == 0).write_csv(
        demo / "context/more.csv"
    )


def weekly_job(project: Path) -> None:
    """What a tick of the schedule runs, in the project's own Dagster instance."""
    import dagster as dg

    from ctxload_assets.defs.build import WEEKLY_JOB, build_definitions
    from ctxload_assets.defs.launch import dagster_home

    definitions = build_definitions(project)
    tags = definitions.resolve_schedule_def("weekly_schedule")(dg.build_schedule_context()).tags
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    instance = dg.DagsterInstance.from_config(str(dagster_home(project)))
    definitions.resolve_job_def(WEEKLY_JOB).execute_in_process(quiet, tags=tags, instance=instance)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        demo = Path(name)
        make_demo(demo)
        (demo / "year.yaml").write_text("aggregation: !maximum")
        (demo / "large.yaml").write_text(LARGE)
        widen(demo)
        commands = {
            "--help": ["--help"],
            "learn": ["learn"],
            "status": ["status"],
            "groups": ["groups"],
            "context list": ["context", "list"],
            "check": ["check", demo / "scenarios/sneakers.yaml"],
            "tailor, the peak of a year": ["tailor", demo / "year.yaml", "--out", demo / "year"],
            "tailor, the next release": ["tailor", demo / "scenarios/sneakers.yaml", "--out", demo / "small"],
            "tailor, a past day of 10,000 users": ["tailor", demo / "large.yaml", "--out", demo / "large"],
            "evaluate": ["evaluate"],
            "simulate that day": ["simulate", demo / "large", "--out", demo / "large.csv"],
        }
        for label, arguments in commands.items():
            seconds = timed(*CTXLOAD, "--project", demo, *arguments)[0]
            print(f"{label}: {seconds:.2f} s")
        print(f"the job weekly_learning: {timed(sys.executable, __file__, demo)[0]:.2f} s")
        requests = pl.scan_csv(demo / "large.csv").select(pl.len()).collect().item()
        size = sum(path.stat().st_size for path in (demo / "large").rglob("*") if path.is_file())
        print(
            f"{requests:,} requests simulated, {requests / seconds:,.0f} a second; the test has {size / 2**20:.1f} MB"
        )


if __name__ == "__main__":
    weekly_job(Path(sys.argv[1])) if sys.argv[1:] else main()
