"""`hunt` against random testing, on the demo shop.

    ctxload demo DIR
    python benchmarks/search_hunt.py DIR [--seeds 10] [--requests 2000]

The shop sends a query per item for `sort=rating`, so its worst input has that and `size=48`.
"""

import argparse
import tempfile
from pathlib import Path
from random import Random
from statistics import fmean

from ctxload_assets.actions.hunt import hunt_test, learned_urls
from ctxload_assets.demo.shop import shop_app
from ctxload_assets.execute.setup import Setup
from ctxload_assets.search.budget import Budget
from ctxload_assets.search.hunt.inputs import plan_inputs
from ctxload_assets.search.hunt.scripts import SCRIPT_LENGTH, LivePlayer, Scripting
from ctxload_assets.serving import serving
from ctxload_assets.settings import Project
from ctxload_assets.tailor.plan import load_plan

PLANTED, DECOY, WORST = "load_rating", "render_layout", "sort=rating&size=48"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--requests", type=int, default=2000)
    options = parser.parse_args()
    project, test = Project.open(options.project), options.project / "tests" / "sneakers"
    plan = load_plan(test)
    learned = learned_urls(project, plan)
    with serving(shop_app()) as target, tempfile.TemporaryDirectory() as out:
        setup = Setup(test, target, project=project)
        inputs = plan_inputs(plan, Random(0), learned)
        player = LivePlayer(Scripting(plan, inputs), setup, Budget(86_400))
        worst = [one for one in inputs if WORST in one.url]

        drawn = Random(0).choices(inputs, k=options.requests)
        times = [answer.ms for answer in player.play(drawn, options.requests)]
        best = max(
            fmean(times[at : at + SCRIPT_LENGTH])
            for at in range(0, len(times) - SCRIPT_LENGTH, SCRIPT_LENGTH)
        )
        print(f"Random testing: {fmean(times):.1f} ms a request, and {best:.1f} ms in its slowest script")

        print(
            "seed requests first_rule_at rule_named method_rank above_decoy steered_ms of_worst times_random"
        )
        for seed in range(options.seeds):
            found = hunt_test(
                setup, Path(out), requests=options.requests, seed=seed, budget_s=1200, tell=lambda _: None
            )
            # The two scripts are timed in turns, so that the machine's other work slows both alike.
            by_label = {one.label: one for one in inputs}
            script = [by_label[label] for label in found.script]
            turns = [one for at, steered in enumerate(script) for one in (steered, worst[at % len(worst)])]
            paired = [answer.ms for answer in player.play(turns, 100)]
            steered_ms, worst_ms = fmean(paired[::2]), fmean(paired[1::2])
            rank = found.methods.index(PLANTED) + 1
            print(
                seed,
                found.requests,
                next(one.requests for one in found.rounds if one.rules),
                any("sort=rating" in rule for rule in found.rules),
                rank,
                rank <= found.methods.index(DECOY),
                f"{steered_ms:.1f} {steered_ms / worst_ms:.0%} {steered_ms / fmean(times):.1f}",
                found.rules,
                flush=True,
            )


if __name__ == "__main__":
    main()
