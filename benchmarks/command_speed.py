"""Each command as a whole process on the demo project, the simulator's rate, and the size of a large test.

python benchmarks/command_speed.py
"""

import tempfile
from pathlib import Path

import polars as pl
from learning_speed import CTXLOAD, timed

from ctxload_assets.demo.making import make_demo

LARGE = """timeframe: !timerange {from: 2025-07-01, duration: P1D}
aggregation: !as-is
adjustments: !users-set {total: 10000}
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        demo = Path(name)
        make_demo(demo)
        (demo / "large.yaml").write_text(LARGE)
        commands = {
            "--help": ["--help"],
            "learn": ["learn"],
            "status": ["status"],
            "groups": ["groups"],
            "context list": ["context", "list"],
            "check": ["check", demo / "scenarios/sneakers.yaml"],
            "tailor, forecast": ["tailor", demo / "scenarios/sneakers.yaml", "--out", demo / "small"],
            "tailor, a past day of 10,000 users": ["tailor", demo / "large.yaml", "--out", demo / "large"],
            "evaluate": ["evaluate"],
            "simulate that day": ["simulate", demo / "large", "--out", demo / "large.csv"],
        }
        for label, arguments in commands.items():
            seconds, memory = timed(*CTXLOAD, "--project", demo, *arguments)
            print(f"{label}: {seconds:.2f} s, {memory:.2f} GB")
        requests = pl.scan_csv(demo / "large.csv").select(pl.len()).collect().item()
        size = sum(path.stat().st_size for path in (demo / "large").rglob("*") if path.is_file())
        print(
            f"{requests:,} requests simulated, {requests / seconds:,.0f} a second; the test has {size / 2**20:.1f} MB"
        )


if __name__ == "__main__":
    main()
