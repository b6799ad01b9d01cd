"""`stress` on the demo shop, and whether the tests that it writes give the same utilization.

ctxload demo DIR
python benchmarks/search_stress.py DIR [--utilization 0.5] [--max-load 20]
"""

import argparse
import tempfile
from pathlib import Path

from ctxload_assets.actions.run import plan_for_run
from ctxload_assets.actions.stress import stress_test
from ctxload_assets.demo.shop import shop_app
from ctxload_assets.execute.running import run_plan
from ctxload_assets.execute.setup import Setup
from ctxload_assets.serving import serving
from ctxload_assets.settings import Project

REPLAY_S = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--utilization", type=float, default=0.5)
    parser.add_argument("--max-load", type=float, default=20)
    options = parser.parse_args()
    with serving(shop_app()) as target, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        metrics = "".join(f"  {name}_cpu: {{url: '{target}/metrics/{name}'}}\n" for name in ("app", "db"))
        (folder / "ctxload.yaml").write_text(f"metrics:\n{metrics}")
        project = Project.open(folder)
        found = stress_test(
            Setup(options.project / "tests" / "sneakers", target, project=project),
            folder / "found",
            resources=["app_cpu", "db_cpu"],
            utilization=options.utilization,
            servers={},
            endpoints=[],
            max_load=options.max_load,
            seconds=10,
            warm_up_s=4,
            budget_s=1200,
            tell=print,
        )
        print(found.problem or "", *found.headroom, sep="\n")
        print("resource users predicted measured runs with_real_think_times mix")
        for mix in found.mixes:
            test, run = folder / "found" / mix.test, folder / mix.test
            run.mkdir()
            outcome = run_plan(
                plan_for_run(test, seconds=REPLAY_S), Setup(test, target, project=project), run
            ).outcome
            again = f"{outcome.metrics[mix.resource]:.4f}"
            print(mix.resource, mix.users, mix.predicted, mix.measured, mix.runs, again, mix.mix, flush=True)


if __name__ == "__main__":
    main()
