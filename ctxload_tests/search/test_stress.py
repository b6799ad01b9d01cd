import numpy as np
import pytest

from ctxload_assets.errors import InputError
from ctxload_assets.search.stress.classes import (
    endpoint_classes,
    group_classes,
    peak_requests,
    quick_plan,
    real_plan,
)
from ctxload_assets.search.stress.loop import StressSearch
from ctxload_assets.tailor.simulate import count_planned
from ctxload_tests.search.support import FormulaProber, plan_of

# Each session has four requests and three pauses of 2 s, so a user thinks for 1.5 s per request.
PLAN = plan_of({"read": [["/a"] * 4], "write": [["/b"] * 4], "idle": [["/c"] * 4]})
COST = [[0.02, 0.005, 0.001], [0.002, 0.01, 0.001]]


def classes_of(plan):
    return group_classes(plan, peak_requests(plan))


def searched(prober, target=0.6, ceiling=120):
    return StressSearch(classes_of(PLAN), {"app": 2, "db": 1}, target, ceiling, 10, prober).run()


def test_each_resource_is_brought_to_the_target_by_the_group_that_loads_it():
    found = searched(FormulaProber(COST))
    app, db, both = found.mixes
    assert (app.resource, app.mix, db.resource, db.mix) == ("app", {"0 read": 1}, "db", {"1 write": 1})
    # 30 and 60 requests a second, each with 1.5 s of thinking and its response time.
    assert (app.users, db.users) == pytest.approx((30 * 1.522, 60 * 1.515), rel=0.04)
    assert app.predicted_users == pytest.approx(app.users, rel=0.04)
    assert both.utilizations == pytest.approx({"app": 0.6, "db": 0.6}, rel=0.05)
    assert all(mix.reached and mix.runs == 1 for mix in found.mixes)
    assert found.problem is None


def test_headroom_is_the_multiple_of_the_tests_own_load():
    # Each group sends 2 requests a second, which add 2 * 0.026 to the idle 0.1.
    first = searched(FormulaProber(COST, idle=0.1)).headroom[0]
    assert first.resource == "app"
    assert (first.at_target, first.saturates_at) == pytest.approx((0.5 / 0.052, 0.9 / 0.052), rel=0.04)


@pytest.mark.parametrize("power", [0.7, 1.5])
def test_real_runs_correct_a_model_that_is_wrong(power):
    found = searched(FormulaProber(COST, power=power))
    assert found.problem is None
    assert all(mix.measured == pytest.approx(0.6, rel=0.05) and mix.runs <= 3 for mix in found.mixes)
    assert max(mix.runs for mix in found.mixes) > 1


def test_the_ceiling_holds_and_the_shortfall_is_named():
    prober = FormulaProber(COST)
    found = searched(prober, ceiling=40)
    assert max(rates.sum() for rates in prober.asked) <= 40.001
    assert [(mix.resource, mix.reached) for mix in found.mixes] == [("app", True), ("db", False)]
    assert "db did not reach 60%: it was at 40% at the ceiling" in found.problem


def test_a_resource_behind_another_names_the_one_in_its_way():
    found = searched(FormulaProber([[0.02, 0.02, 0.02], [0.002, 0.005, 0.001]]))
    assert "when app was nearly full" in found.problem


def test_a_test_that_overloads_the_target_by_itself_is_scaled_down():
    found = searched(FormulaProber(np.array(COST) * 50))
    assert found.problem is None
    assert found.headroom[0].saturates_at == pytest.approx(1 / 2.6, rel=0.05)


def test_a_dying_target_leaves_the_mixes_found_so_far():
    found = searched(FormulaProber(COST, dies_after=5))
    assert [mix.resource for mix in found.mixes] == ["app"]
    assert "gone down" in found.problem
    assert found.headroom


def test_a_target_that_is_busy_without_load_gets_none():
    prober = FormulaProber(COST, idle=0.7)
    assert "at 70% without any load" in searched(prober).problem
    assert not prober.asked


def test_a_group_whose_requests_fail_is_left_out():
    plan = plan_of({"read": [["/a"] * 9], "broken": [["/b"]]})
    prober = FormulaProber([[0.01, 0.05]], broken=1)
    found = StressSearch(classes_of(plan), {"app": 1}, 0.5, 100, 10, prober).run()
    assert [mix.mix for mix in found.mixes] == [{"0 read": 1}]
    assert "1 broken is left out" in found.notes[0]


def test_a_quick_run_keeps_rare_requests_in_proportion_and_sends_no_unsent_one():
    plan = plan_of({"mixed": [["/a", "POST /b"]] * 90 + [["/costly"]] * 10})
    rows = count_planned(quick_plan(classes_of(plan), np.array([20.0]), 4), 1)
    assert rows["sent"].all()
    assert rows.filter(endpoint=plan.endpoints.index("GET /costly"))["requests"].to_list() == [2] * 4
    assert rows["requests"].sum() == 80


def test_the_reproducing_test_has_the_rate_and_the_real_think_times():
    plan = real_plan(classes_of(PLAN), np.array([30.0, 0, 0]), np.array([45.0, 0, 0]))
    assert count_planned(plan, plan.end_s)["requests"].sum() / plan.end_s == pytest.approx(30, rel=0.01)
    assert [group.think_ms for group in plan.groups] == [[0, 2000, 2000, 2000]]


def test_endpoints_can_be_the_classes_if_the_test_sends_them():
    plan = plan_of({"one": [["/a", "/b", "POST /c"]]})
    (only,) = endpoint_classes(plan, peak_requests(plan), ["GET /b"])
    assert (only.label, only.rate, only.think_s) == ("GET /b", 0.5, pytest.approx(1.8))
    with pytest.raises(InputError, match="sends nothing to the endpoint 'POST /c'"):
        endpoint_classes(plan, peak_requests(plan), ["POST /c"])


@pytest.mark.parametrize(("ceiling", "noted"), [(65, True), (120, False)])
def test_a_switch_of_the_bottleneck_above_the_ceiling_is_pointed_out(ceiling, noted):
    # Both are at 60% with 15.8 reads and 56.8 writes a second.
    found = searched(FormulaProber(COST), ceiling=ceiling)
    assert any("switches only above the ceiling, from 7" in note for note in found.notes) == noted
